// How long a sandbox takes from its creation until it is Ready, beside the same pod without the label. It needs the
// testbed with the chart and the examples: `hack/test-cluster --keep monitoring` leaves one up.
// The kubelet takes one step with a pod each second: it starts the sidecar, then tidegate-init, then the workload.
import { createInterface } from "node:readline";
import { setTimeout as delay } from "node:timers/promises";
import { parseArgs } from "node:util";
import { LABELS } from "../crds/names.ts";
import { KubeClient } from "../lib/kube/client.ts";
import { PODS, pathOf } from "../lib/kube/objects.ts";
import type { FullPod } from "../lib/kube/pod.ts";
import { isReady, type ReplicaPod } from "../lib/kube/replica-pods.ts";

const { values } = parseArgs({ options: { rounds: { type: "string", default: "20" } } });
const KINDS = { plain: {}, sandbox: { [LABELS.sandbox]: "true" } };
const RELIST_MS = 1000;
const namespace = "team-a";
const client = new KubeClient();

async function untilWatched(
  name: string,
  isDone: (type: string, pod: ReplicaPod) => boolean,
  act: () => Promise<unknown>,
): Promise<number> {
  const query = { watch: "1", resourceVersion: "0", fieldSelector: `metadata.name=${name}` };
  const input = await client.open({ path: pathOf(PODS, { namespace }), query, timeoutMs: 120_000 });
  const lines = createInterface({ input })[Symbol.asyncIterator]();
  const started = performance.now();
  await act();
  for await (const line of lines) {
    const { type, object } = JSON.parse(line);
    if (!isDone(type, object)) continue;
    input.destroy();
    return (performance.now() - started) / 1000;
  }
  throw new Error(`The watch of the pod ${name} ended early.`);
}

async function sample(name: string, labels: Record<string, string>): Promise<number> {
  const containers = [{ name: "agent", image: "localhost/busybox:dev" }];
  const pod = { metadata: { namespace, name, labels }, spec: { containers, terminationGracePeriodSeconds: 1 } };
  // The kubelet looks at its containers once a second. Without this, each pod would begin at the same point of that.
  await delay(Math.random() * RELIST_MS);
  const seconds = await untilWatched(
    name,
    (_, seen) => isReady(seen),
    () => client.create<FullPod>(PODS, pod),
  );
  await untilWatched(
    name,
    (type) => type === "DELETED",
    () => client.delete(PODS, pod.metadata),
  );
  return seconds;
}

const samples: Record<string, number[]> = { plain: [], sandbox: [] };
for (let round = 0; round < Number(values.rounds); round++)
  for (const [kind, labels] of Object.entries(KINDS))
    samples[kind]?.push(await sample(`start-${kind}-${process.pid}-${round}`, labels));

const [plain = 0, sandbox = 0] = Object.entries(samples).map(([kind, seconds]) => {
  const sorted = seconds.toSorted((one, other) => one - other);
  const [least, median, most] = [0, 0.5, 1].map((share) => sorted[Math.round(share * (sorted.length - 1))] ?? 0);
  console.log(`${kind.padEnd(8)} median ${median?.toFixed(2)} s, from ${least?.toFixed(2)} to ${most?.toFixed(2)} s`);
  return median;
});
console.log(
  `A sandbox takes ${(sandbox / plain).toFixed(2)} times as long, or ${(sandbox - plain).toFixed(2)} s more.`,
);
