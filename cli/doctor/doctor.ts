// `tidegate doctor`. The checks from inside the pod run in an ephemeral container, which stays listed there, and send
// nothing to an origin. The caller needs `get` on pods and pods/log, `patch` on pods/ephemeralcontainers, and `list` on
// ExternalApps, MCPServers and, in restricted mode, NetworkPolicies.
import { randomBytes } from "node:crypto";
import { text } from "node:stream/consumers";
import type { ExternalApp } from "../../crds/external-app.ts";
import type { MCPServer } from "../../crds/mcp-server.ts";
import { ignoring, KubeClient } from "../../lib/kube/client.ts";
import { NETWORK_POLICIES, type NetworkPolicy, widening } from "../../lib/kube/network-policy.ts";
import { collectionOf, PODS, pathOf } from "../../lib/kube/objects.ts";
import {
  type FullPod,
  hasEnded,
  hasStarted,
  INIT,
  MODE_LABEL,
  UNPRIVILEGED,
  variablesOf,
  wasAdmitted,
} from "../../lib/kube/pod.ts";
import { pause } from "../../lib/kube/retry.ts";
import { printable } from "../../lib/terminal-text.ts";
import type { ClientOptions } from "../client/find-gate.ts";
import { printJson } from "../client/print.ts";
import { statusFaults } from "./apps.ts";
import type { Check } from "./probe.ts";

const PROBE_MS = 120_000;
const NOT_ADMITTED =
  "The webhook did not make it a sandbox. The namespace must be enabled, and the pod labelled, before the pod is created.";

async function lastLine(client: KubeClient, { metadata }: FullPod, container: string): Promise<string> {
  const call = { path: `${pathOf(PODS, metadata)}/log`, query: { container, tailLines: "1" } };
  // 400: the container has not started.
  const log = await client.open(call).catch(ignoring(400));
  return log ? (await text(log)).trim() : "";
}

/** An ephemeral container works whatever the pod's images hold, and has memory of its own, which the sidecar lacks. */
async function runProbe(client: KubeClient, pod: FullPod): Promise<Check[]> {
  const { metadata, spec } = pod;
  const { image, imagePullPolicy } = spec.initContainers?.[0] ?? {};
  const name = `tidegate-doctor-${randomBytes(3).toString("hex")}`;
  const command = ["tidegate", "probe", metadata.uid ?? ""];
  const env = [
    { name: "POD_MODE", value: metadata.labels?.[MODE_LABEL] },
    { name: "POD_VARIABLES", value: variablesOf(pod).join(" ") },
  ];
  const ephemeralContainers = [{ name, image, imagePullPolicy, command, env, securityContext: UNPRIVILEGED }];
  const path = `${pathOf(PODS, metadata)}/ephemeralcontainers`;
  await client.call({
    method: "PATCH",
    path,
    type: "strategic-merge-patch+json",
    body: { spec: { ephemeralContainers } },
  });

  let waiting: string | undefined;
  for (const patience = AbortSignal.timeout(PROBE_MS); !patience.aborted; await pause(250, patience)) {
    const now = await client.get<FullPod>(PODS, metadata);
    if (!now || hasEnded(now)) throw new Error("The pod ended during the check.");
    const { state } = now.status?.ephemeralContainerStatuses?.find((any) => any.name === name) ?? {};
    waiting = state?.waiting?.message;
    if (!state?.terminated) continue;
    const line = await lastLine(client, pod, name);
    if (state.terminated.exitCode === 0) return JSON.parse(line);
    throw new Error(`The container ${name} failed: ${line}`);
  }
  throw new Error(`The container ${name} did not finish in ${PROBE_MS / 1000} s. ${waiting ?? ""}`);
}

async function checkStatus(client: KubeClient, namespace: string | undefined): Promise<Check> {
  const [apps, servers] = await Promise.all([
    client.list<ExternalApp>(collectionOf("ExternalApp"), namespace),
    client.list<MCPServer>(collectionOf("MCPServer"), namespace),
  ]);
  const faults = statusFaults([...apps, ...servers]);
  const detail = faults.join(" ") || "Every app and MCP server of the namespace is Ready.";
  return { name: "status", ok: faults.length === 0, detail };
}

async function examine(client: KubeClient, pod: FullPod): Promise<Check[]> {
  const { namespace, labels = {} } = pod.metadata;
  if (!wasAdmitted(pod)) return [{ name: "admitted", ok: false, detail: NOT_ADMITTED }];
  const admitted: Check = { name: "admitted", ok: true, detail: `It is a sandbox in ${labels[MODE_LABEL]} mode.` };
  const unidentified = (detail: string): Check[] => [admitted, { name: "identified", ok: false, detail }];
  if (hasEnded(pod)) return unidentified("It has ended.");
  if (!hasStarted(pod))
    return unidentified(
      `${INIT} has not finished. ${(await lastLine(client, pod, INIT)) || "See kubectl describe pod."}`,
    );

  const checks = [...(await runProbe(client, pod)), await checkStatus(client, namespace)];
  // Such a policy may open the internet and keep the cluster closed, which the probe would not notice.
  const restricted = labels[MODE_LABEL] === "restricted";
  const [open] = restricted ? widening(await client.list<NetworkPolicy>(NETWORK_POLICIES, namespace), labels) : [];
  const detail = `NetworkPolicy "${open}" allows it egress past the gate.`;
  return [admitted, ...checks.map((one) => (open && one.name === "locked in" ? { ...one, ok: false, detail } : one))];
}

/** Returns the exit status. */
export async function doctor(name: string, options: Pick<ClientOptions, "namespace" | "json">): Promise<number> {
  const client = new KubeClient();
  const { namespace = client.namespace(), json } = options;
  const pod = await client.get<FullPod>(PODS, { namespace, name });
  if (!pod) throw new Error(`There is no pod ${name} in the namespace ${namespace}. Name its namespace with -n.`);
  const checks = await examine(client, pod);
  const ok = checks.every((check) => check.ok);
  const lines = checks.map((one) => printable(`${one.ok ? "ok  " : "FAIL"}  ${one.name.padEnd(13)}  ${one.detail}`));
  if (json) printJson({ namespace, pod: name, ok, checks });
  else console.log(lines.join("\n"));
  return ok ? 0 : 1;
}
