import { isSameSecret } from "../../lib/digest.ts";
import { type Header, SESSION_HEADER, valuesOf } from "../../lib/http/headers.ts";
import { memoize } from "../../lib/memoize.ts";
import { selectEgress } from "../../lib/policy/match/egress.ts";
import type { PolicySet } from "../../lib/policy/match/policy-set.ts";
import { policySetFor } from "../../lib/policy/match/selection.ts";
import type { ClusterConfig, EgressConfig } from "../../lib/policy/model/config.ts";
import type { History } from "../../lib/policy/model/history.ts";
import type { DetailOf } from "../../lib/refusals/codes.ts";
import { type Sandbox, UNTAGGED } from "../../lib/sandbox/sandbox.ts";
import { CA_LABEL, NO_CA } from "../../lib/sandbox/wiring.ts";
import { type Refusal, refuse } from "../exchange/refusal.ts";

/** One connection's owner. The source address alone names it, once, when the connection opens. */
export interface Client {
  source: string;
  sandboxUid?: string;
  contested: boolean;
  /** Set if the connection is past a limit. It answers every request. */
  refusal?: Refusal;
}

/** What a client sent to the proxy itself, in a CONNECT, a SOCKS5 greeting or a plain request. */
export interface ProxyLogin {
  password?: string;
  sessionTag?: string;
}

/** A sandbox and what applies to it at this moment. */
export interface PolicyContext {
  kind: "context";
  sandbox: Sandbox;
  policySet: PolicySet;
  cluster: ClusterConfig;
  egress: EgressConfig;
  /** Absent unless a condition asks about it. */
  history?: History;
}

/** Who the sandboxes are, and what is configured for them. */
export interface Directory {
  sandboxes: { get(uid: string): Sandbox | undefined };
  configuration: { cluster?: ClusterConfig; policySet(namespace: string): PolicySet | undefined };
}

export function loginOf(user: string, password: string): ProxyLogin {
  return { password, sessionTag: user === "" || user === UNTAGGED ? undefined : user };
}

function basicLogin(headers: Header[]): ProxyLogin {
  const token = /^basic +(\S+)$/i.exec(valuesOf(headers, "proxy-authorization")[0] ?? "")?.[1];
  const [user = "", ...password] = token ? Buffer.from(token, "base64").toString().split(":") : [];
  return loginOf(user, password.join(":"));
}

/** Reads Proxy-Authorization and the session header, which wins. Inside a tunnel, the tunnel's login is the start. */
export function readLogin(headers: Header[], tunnel?: ProxyLogin): ProxyLogin {
  const login = tunnel ?? basicLogin(headers);
  const tag = valuesOf(headers, SESSION_HEADER).join();
  return tag === "" ? login : { ...login, sessionTag: Buffer.from(tag, "latin1").toString() };
}

const unidentified = (detail: DetailOf<"unidentified_sandbox">, why: string): Refusal =>
  refuse(
    "unidentified_sandbox",
    detail,
    `Tidegate does not serve this machine: ${why}. Tell your user; a retry is unlikely to help.`,
  );

export const UNKNOWN_ADDRESS = unidentified("unknown_address", "its address is not that of a running sandbox");

/** A tunnel's requests share its login, which need be hashed only once. */
const accepted = new WeakMap<ProxyLogin, string>();

function hasPassword(login: ProxyLogin, password: string): boolean {
  if (accepted.get(login) === password) return true;
  return isSameSecret(login.password ?? "", password) && Boolean(accepted.set(login, password));
}

const withoutCa = memoize((egress: EgressConfig): EgressConfig => ({ ...egress, trustCA: false }));

export function contextOf(
  { sandboxes, configuration }: Directory,
  client: Client,
  login: ProxyLogin,
): PolicyContext | Refusal {
  if (client.refusal) return client.refusal;
  if (client.contested) return unidentified("address_contested", "two sandboxes claim its address");
  const sandbox = client.sandboxUid === undefined ? undefined : sandboxes.get(client.sandboxUid);
  if (!sandbox) return UNKNOWN_ADDRESS;
  if (sandbox.password !== undefined && !hasPassword(login, sandbox.password)) {
    const message =
      "Tidegate needs the proxy password. Use the whole proxy URL from HTTPS_PROXY, with its user and password.";
    return refuse("proxy_authentication_required", login.password ? "wrong_password" : "no_password", message);
  }
  const { cluster } = configuration;
  if (!cluster) return refuse("internal_error", "not_configured", "Tidegate is still starting. Retry in a moment.");
  const namespace = configuration.policySet(sandbox.namespace);
  if (!namespace) return unidentified("namespace_not_enabled", "its namespace is not enabled");
  const policySet = policySetFor(namespace, cluster, sandbox.labels);
  if (policySet.config.closed) {
    const message = `Tidegate refuses every request from this namespace, because ${policySet.config.closed}. Do not retry; tell your user.`;
    return refuse("policy_denied", "namespace_closed", message);
  }
  const selected = selectEgress(cluster, policySet.config.labels, sandbox.labels);
  // A pod that started without the CA does not get it when another policy comes to select it.
  const egress = selected && sandbox.labels[CA_LABEL] === NO_CA ? withoutCa(selected) : selected;
  if (egress) return { kind: "context", sandbox, policySet, cluster, egress, history: undefined };
  const message = "No EgressPolicy selects this sandbox, so it may reach nothing. Do not retry; tell your user.";
  return refuse("destination_blocked", "no_egress_policy", message);
}
