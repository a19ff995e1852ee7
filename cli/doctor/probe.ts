// Runs in the sandbox's network, with the variables and the mount that the webhook gives every container.
// It contacts only Tidegate's own Services and the pod's name server.
import { Resolver } from "node:dns/promises";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { request } from "node:http";
import { isIPv6, type Socket } from "node:net";
import { connect as connectTls } from "node:tls";
import { SILENCE_MS } from "../../dataplane/sidecar/outside.ts";
import { PORTS } from "../../lib/kube/pod.ts";
import { reasonOf } from "../../lib/kube/retry.ts";
import { NOT_ENFORCED, tryOutside } from "../sandbox/locked-in.ts";
import { ask } from "../sandbox/wait.ts";

export interface Check {
  name: "admitted" | "identified" | "trusts the CA" | "locked in";
  ok: boolean;
  detail: string;
}

const ANSWER_MS = 15_000;

async function trust(gate: string, bundleFile: string | undefined): Promise<string> {
  if (!bundleFile) return "Not needed: its EgressPolicy has trustCA: false, so nothing is intercepted.";
  const signal = AbortSignal.timeout(ANSWER_MS);
  const ca = await readFile(bundleFile);
  // The global agent would follow the pod's proxy variables.
  const tunnel = request(gate, { method: "CONNECT", path: "tidegate.internal:443", agent: false, signal }).end();
  const [, socket] = (await once(tunnel, "connect")) as [unknown, Socket];
  const tls = connectTls({ socket, servername: "tidegate.internal", ca });
  await once(tls, "secureConnect", { signal }).finally(() => tls.destroy());
  return `A certificate from the gate verifies against ${bundleFile}.`;
}

/** The sidecar answers every name with a stand-in. The API server's real address can come only from the cluster's DNS. */
async function resolves(apiServer = ""): Promise<boolean> {
  const search = /^search.*? (svc\.\S+)/m.exec(await readFile("/etc/resolv.conf", "utf8"))?.[1] ?? "svc.cluster.local";
  const resolver = new Resolver({ timeout: SILENCE_MS, tries: 1 });
  const lookup = resolver[isIPv6(apiServer) ? "resolve6" : "resolve4"](`kubernetes.default.${search}`);
  return (await lookup.catch((): string[] => [])).includes(apiServer);
}

async function confinement(gate: string, apiServer: string | undefined): Promise<string> {
  const [{ tried, reached }, resolved] = await Promise.all([tryOutside(gate), resolves(apiServer)]);
  const leaks = resolved ? [...reached, "the cluster's DNS"] : reached;
  if (leaks.length > 0) throw new Error(`It reached ${leaks.join(" and ")} directly. ${NOT_ENFORCED}`);
  return `Neither a direct connection (to ${tried.join(" and ")}) nor a DNS query left the pod.`;
}

export function probe(uid: string, env: NodeJS.ProcessEnv): Promise<Check[]> {
  const gate = `http://${new URL(env.HTTP_PROXY ?? "").hostname}:${PORTS.start}`;
  const check = (name: Check["name"], result: Promise<string>): Promise<Check> =>
    result.then(
      (detail) => ({ name, ok: true, detail }),
      (error) => ({ name, ok: false, detail: reasonOf(error) }),
    );
  const known = ask(`${gate}/start/${uid}`).then(() => "Every ready replica knows it by its address.");
  return Promise.all([
    check("identified", known),
    check("trusts the CA", trust(gate, env.SSL_CERT_FILE)),
    check("locked in", confinement(gate, env.KUBERNETES_SERVICE_HOST)),
  ]);
}
