// How the Kubernetes API server proves itself to an aggregated API, and names its caller.
// https://kubernetes.io/docs/tasks/extend-kubernetes/configure-aggregation-layer/
import type { IncomingMessage } from "node:http";
import type { TLSSocket } from "node:tls";
import type { User } from "./kube-callers.ts";

export const FRONT_PROXY_CONFIG = { namespace: "kube-system", name: "extension-apiserver-authentication" };

export interface FrontProxy {
  ca: string;
  /** The common names of its certificates. If there are none, the CA signs for nobody else. */
  names: string[];
  headers: Record<"username" | "uid" | "group" | "extra", string[]>;
}

/** Undefined if the cluster has no aggregation layer. */
export function frontProxyIn(data: Record<string, string> = {}): FrontProxy | undefined {
  const ca = data["requestheader-client-ca-file"];
  const list = (key: string): string[] => JSON.parse(data[`requestheader-${key}`] || "null") ?? [];
  const named = (key: string): string[] => list(key).map((name) => name.toLowerCase());
  const headers = {
    username: named("username-headers"),
    uid: named("uid-headers"),
    group: named("group-headers"),
    extra: named("extra-headers-prefix"),
  };
  return ca ? { ca, names: list("allowed-names"), headers } : undefined;
}

/** The listener must have asked for a certificate, and have trusted only `proxy.ca` for it. */
export function userOf({ socket, headersDistinct }: IncomingMessage, proxy: FrontProxy): User | undefined {
  const tls = socket as TLSSocket;
  // A resumed session counts as authorized, also if it began without a certificate.
  const signer = tls.authorized ? tls.getPeerCertificate().subject?.CN : undefined;
  if (typeof signer !== "string" || (proxy.names.length > 0 && !proxy.names.includes(signer))) return undefined;
  const values = (...names: string[]): string[] =>
    names.flatMap((name) => headersDistinct[name] ?? []).map((value) => Buffer.from(value, "latin1").toString());
  const extra = Object.keys(headersDistinct).flatMap((name) => {
    const prefix = proxy.headers.extra.find((any) => name.startsWith(any));
    return prefix ? [[decodeURIComponent(name.slice(prefix.length)), values(name)]] : [];
  });
  const [username] = values(...proxy.headers.username);
  const [uid] = values(...proxy.headers.uid);
  const groups = values(...proxy.headers.group);
  return username ? { username, uid, groups, extra: Object.fromEntries(extra) } : undefined;
}
