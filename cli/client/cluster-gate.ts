// The gate of a kubeconfig's cluster. Calls go to the API server, which alone sees the credential.
import { readFile } from "node:fs/promises";
import { ApiRefusal } from "../../lib/api-calls.ts";
import { proxyPath } from "../../lib/kube/api-service.ts";
import { type Call, KubeClient } from "../../lib/kube/client.ts";
import { readKubeconfig } from "../../lib/kube/kubeconfig.ts";
import { kubeconfigFiles } from "../../lib/kube/kubeconfig-files.ts";
import { ApiClient, SILENCE_MS, type Transport } from "./api-client.ts";
import { type ExecCredential, runPlugin } from "./exec-plugin.ts";
import { proxyFor, tokenFileOf } from "./like-kubectl.ts";
import type { ClientOptions } from "./named-gate.ts";

/** A stream is opened again after this. Silence ends any call much sooner. */
const LONGEST_MS = 24 * 60 * 60_000;

export function clusterGate(options: ClientOptions, env: NodeJS.ProcessEnv): ApiClient {
  const files = options.kubeconfig ? [options.kubeconfig] : kubeconfigFiles(env);
  if (files.length === 0) throw new Error("There is no kubeconfig. Set KUBECONFIG, or pass --kubeconfig.");
  const config = readKubeconfig(files, options.context);
  const { currentContext: context } = config;
  if (!context) throw new Error("The kubeconfig has no current context. Name one with --context.");
  const [cluster, user] = [config.getCurrentCluster(), config.getCurrentUser()];
  if (!cluster) throw new Error(`The kubeconfig has no context "${context}" with a cluster.`);
  if (!cluster.server.startsWith("https:")) throw new Error(`The server of the context "${context}" does not use TLS.`);
  Object.assign(cluster, { proxyUrl: cluster.proxyUrl || proxyFor(cluster.server, env) });
  const client = new KubeClient(() => config);
  const namespace = options.namespace ?? client.namespace();

  const plugin = user?.exec;
  const tokenFile = user && tokenFileOf(files, user.name);
  let signingIn: Promise<ExecCredential> | undefined;
  async function signIn(): Promise<void> {
    if (tokenFile) return void Object.assign(user, { token: (await readFile(tokenFile, "utf8")).trim() });
    if (!plugin || !cluster) return;
    const last = signingIn;
    const expiry = (await last)?.expirationTimestamp;
    if (signingIn === last && (!last || (expiry && Date.parse(expiry) < Date.now() + SILENCE_MS)))
      signingIn = runPlugin(plugin, cluster, env).catch((error: unknown) => {
        // The next call runs it again.
        signingIn = undefined;
        throw error;
      });
    const { token, clientCertificateData: cert, clientKeyData: key } = (await signingIn) as ExecCredential;
    const pair = cert && key && { certData: btoa(cert), keyData: btoa(key) };
    Object.assign(user ?? {}, { exec: undefined, token, ...pair });
  }

  const send: Transport = async ({ method, path, body, signal }) => {
    await signIn().catch((error: Error) => {
      throw new ApiRefusal(401, `The context "${context}" cannot sign in: ${error.message}`);
    });
    const call: Call = { method, path: proxyPath(namespace), query: { path }, body, signal, timeoutMs: LONGEST_MS };
    const response = await client.send({ ...call, silenceMs: SILENCE_MS });
    return { status: response.statusCode ?? 0, type: response.headers["content-type"], body: response };
  };
  const all = options.allNamespaces;
  const other = all ? "-A needs one there. Give the context another namespace" : "Name another with -n";
  return new ApiClient({
    url: cluster.server,
    send,
    cluster: { context, namespace: all ? undefined : namespace },
    advice: {
      401: `The cluster does not accept the credentials of the context "${context}".`,
      403: `The context "${context}" has none of Tidegate's roles in the namespace ${namespace}. ${other}, or ask for a role such as tidegate-approver.`,
      404: `Tidegate does not answer in the cluster of the context "${context}". Is it installed there, with an operator ready?`,
    },
  });
}
