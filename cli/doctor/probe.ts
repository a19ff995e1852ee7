// Runs in the sandbox's network, with the variables and the mount that the webhook gives every container.
// It contacts only Tidegate's own Services and the pod's name server.
import { Resolver } from "node:dns/promises";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { get, type IncomingMessage, request } from "node:http";
import { isIPv6, type Socket } from "node:net";
import { text } from "node:stream/consumers";
import { connect as connectTls } from "node:tls";
import { SELF_HOST } from "../../crds/names.ts";
import type { SelfView } from "../../dataplane/self/view.ts";
import { SILENCE_MS } from "../../dataplane/sidecar/outside.ts";
import { PORTS } from "../../lib/kube/pod.ts";
import { reasonOf } from "../../lib/kube/retry.ts";
import { checkEveryWayTried, NOT_ENFORCED, tryOutside } from "../sandbox/locked-in.ts";
import { ask } from "../sandbox/wait.ts";
import { checkPlaceholders, checkTargets } from "./apps.ts";

export interface Check {
  name: "admitted" | "identified" | "trusts the CA" | "locked in" | "apps" | "placeholders" | "route" | "status";
  ok: boolean;
  detail: string;
}

const ANSWER_MS = 15_000;

async function trust(gate: string, bundleFile: string | undefined): Promise<string> {
  if (!bundleFile) return "Not needed: its EgressPolicy has trustCA: false, so nothing is intercepted.";
  const signal = AbortSignal.timeout(ANSWER_MS);
  const ca = await readFile(bundleFile);
  // The global agent would follow the pod's proxy variables.
  const tunnel = request(gate, { method: "CONNECT", path: `${SELF_HOST}:443`, agent: false, signal }).end();
  const [, socket] = (await once(tunnel, "connect")) as [unknown, Socket];
  const tls = connectTls({ socket, servername: SELF_HOST, ca });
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

async function confinement(
  gate: string,
  { KUBERNETES_SERVICE_HOST: apiServer, POD_MODE }: NodeJS.ProcessEnv,
): Promise<string> {
  const [{ tried, reached }, resolved] = await Promise.all([tryOutside(gate), resolves(apiServer)]);
  const leaks = resolved ? [...reached, "the cluster's DNS"] : reached;
  if (leaks.length > 0) throw new Error(`It reached ${leaks.join(" and ")} directly. ${NOT_ENFORCED}`);
  // The firewall covers every interface and family.
  if (POD_MODE === "restricted") checkEveryWayTried(tried);
  return `Neither a direct connection (to ${tried.join(" and ")}) nor a DNS query left the pod.`;
}

/** What the gate tells this sandbox of itself. A refusal's message says why every request is refused. */
async function ownView(proxy: string): Promise<SelfView> {
  const headers = { host: SELF_HOST, accept: "application/json" };
  const asking = get(proxy, {
    path: `http://${SELF_HOST}/`,
    headers,
    agent: false,
    signal: AbortSignal.timeout(ANSWER_MS),
  });
  const [response] = (await once(asking, "response")) as [IncomingMessage];
  const body = JSON.parse(await text(response));
  if (response.statusCode === 200) return body;
  throw new Error(body.message);
}

/** Nothing is sent to find out: the replica that answers tells how its last tunnel went. */
export function checkRoute({ parentProxy }: Pick<SelfView, "parentProxy">): Check[] {
  if (!parentProxy) return [];
  const { trouble } = parentProxy;
  const detail = `Public hosts are reached through a parent proxy${trouble ? `, but ${trouble}` : ""}.`;
  return [{ name: "route", ok: !trouble, detail }];
}

/** `POD_MODE` and `POD_VARIABLES` describe the workload. They are no arguments, which an older image would refuse. */
export async function probe(uid: string, env: NodeJS.ProcessEnv): Promise<Check[]> {
  const gate = `http://${new URL(env.HTTP_PROXY ?? "").hostname}:${PORTS.start}`;
  const check = (name: Check["name"], result: Promise<string>): Promise<Check> =>
    result.then(
      (detail) => ({ name, ok: true, detail }),
      (error) => ({ name, ok: false, detail: reasonOf(error) }),
    );
  const known = ask(`${gate}/start/${uid}`).then(() => "Every ready replica knows it by its address.");
  const view = ownView(env.HTTP_PROXY ?? "");
  const variables = env.POD_VARIABLES?.split(" ") ?? [];
  const checks = await Promise.all([
    check("identified", known),
    check("trusts the CA", trust(gate, env.SSL_CERT_FILE)),
    check("locked in", confinement(gate, env)),
    check("apps", view.then(checkTargets)),
    check(
      "placeholders",
      view.then((own) => checkPlaceholders(own, variables)),
    ),
  ]);
  return [...checks, ...(await view.then(checkRoute, () => []))];
}
