// A real API server with no kubelet, scheduler or controllers, so a Pod is only an object.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { existsSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { KubeConfig } from "@kubernetes/client-node";
import { KubeClient } from "../../../lib/kube/client.ts";
import { type Collection, type KubeObject, pathOf } from "../../../lib/kube/objects.ts";
import { type Authority, issueLeaf } from "../../../lib/pki/authority.ts";
import { freePort, Part } from "./part.ts";

const TOOLS = join(process.env.TESTBED_DIR ?? join(tmpdir(), "tidegate-testbed"), "tools/bin");
/** Nothing connects from this address, so no client takes a port while its server is down. */
export const SERVERS = "127.0.2.1";

export interface Manifest extends KubeObject {
  apiVersion: string;
  kind: string;
  [field: string]: unknown;
}

export function collectionFor({ apiVersion, kind }: Pick<Manifest, "apiVersion" | "kind">): Collection {
  return { apiVersion, kind, plural: `${kind.toLowerCase().replace(/y$/, "ie")}s` };
}

export async function startKubernetes(folder: string, authority: Authority, prefix: string[]) {
  if (!existsSync(join(TOOLS, "kube-apiserver")))
    throw new Error("kube-apiserver is not installed; run hack/testbed/testbed install.");
  const address = async (scheme: string) => `${scheme}://${SERVERS}:${await freePort(SERVERS)}`;
  const [etcdUrl, peerUrl, url] = await Promise.all([address("http"), address("http"), address("https")]);
  const token = randomUUID();
  const file = (name: string, text: string) => {
    writeFileSync(join(folder, name), text, { mode: 0o600 });
    return join(folder, name);
  };
  const kubeconfig = (name: string, server: string) => {
    const cluster = { server, "certificate-authority-data": btoa(authority.certificate) };
    const config = {
      apiVersion: "v1",
      kind: "Config",
      clusters: [{ name, cluster }],
      users: [{ name, user: { token } }],
      contexts: [{ name, context: { cluster: name, user: name } }],
      "current-context": name,
    };
    return file(name, JSON.stringify(config));
  };
  const config = new KubeConfig();
  config.loadFromFile(kubeconfig("kubeconfig", url));
  const client = new KubeClient(() => config);

  const part = (id: string, program: string, flags: object, ready: () => Promise<unknown>) =>
    new Part({
      id,
      command: [...prefix, join(TOOLS, program), ...Object.entries(flags).map((flag) => `--${flag.join("=")}`)],
      log: join(folder, `${id}.log`),
      ready: () => ready().then(Boolean, () => false),
      // Collecting garbage is a third of what the API server does while it starts.
      spawn: { env: { PATH: process.env.PATH, GOGC: "400" } },
    });
  const etcdFlags = {
    "data-dir": join(folder, "etcd"),
    "listen-client-urls": etcdUrl,
    "advertise-client-urls": etcdUrl,
    "listen-peer-urls": peerUrl,
    "unsafe-no-fsync": true,
  };
  const etcd = part("etcd", "etcd", etcdFlags, async () => (await fetch(`${etcdUrl}/health`)).ok);
  const leaf = await issueLeaf(authority, [SERVERS]);
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const signingKey = file("accounts.key", privateKey.export({ type: "sec1", format: "pem" }).toString());
  const apiFlags = {
    "etcd-servers": etcdUrl,
    "bind-address": SERVERS,
    "advertise-address": SERVERS,
    "secure-port": new URL(url).port,
    "endpoint-reconciler-type": "none",
    "tls-cert-file": file("api.crt", leaf.cert),
    "tls-private-key-file": file("api.key", leaf.key),
    "token-auth-file": file("tokens.csv", `${token},admin,admin,system:masters\n`),
    "authorization-mode": "RBAC",
    "service-account-key-file": signingKey,
    "service-account-signing-key-file": signingKey,
    "service-account-issuer": "https://kubernetes.default.svc",
    "service-cluster-ip-range": "10.96.0.0/16",
    "disable-admission-plugins": "ServiceAccount",
    "enable-priority-and-fairness": false,
  };
  const isReady = async () => (await client.open({ path: "/readyz", timeoutMs: 5000 })).resume();
  const apiServer = part("api-server", "kube-apiserver", apiFlags, isReady);
  await etcd.start();
  await apiServer.start();

  const pathTo = (object: Manifest) => pathOf(collectionFor(object), object.metadata);
  return {
    url,
    client,
    parts: [etcd, apiServer],
    /** Writes a file for KUBECONFIG that reaches the API server at `server`. */
    kubeconfig,
    /** Server-side apply, in order. */
    async apply(...objects: Manifest[]): Promise<void> {
      const call = {
        method: "PATCH",
        type: "apply-patch+yaml",
        query: { fieldManager: "rig", force: "true" },
      } as const;
      for (const body of objects) await client.call({ ...call, path: pathTo(body), body });
    },
    async setStatus(object: Manifest, status: object): Promise<void> {
      const path = `${pathTo(object)}/status`;
      await client.call({ method: "PATCH", path, type: "merge-patch+json", body: { status } });
    },
    remove: (object: Manifest) => client.delete(collectionFor(object), object.metadata),
  };
}

export type Kubernetes = Awaited<ReturnType<typeof startKubernetes>>;
