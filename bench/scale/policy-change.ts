// How soon a changed policy decides requests, and how much is compiled for it.
import { statSync } from "node:fs";
import { text } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import { GITHUB, READ_PULL } from "../calls.ts";
import { Tunnel } from "../client.ts";
import { median } from "../results.ts";
import type { Site } from "./request-cost.ts";
import { policyIn } from "./world.ts";

const POLL_MS = 5;
const GIVE_UP_MS = 60_000;

export interface PolicyChange {
  changes: number;
  medianMs: number;
  longestMs: number;
}

/** Denies an action and allows it again. Each time runs from before the write to the first answer under the new rule. */
async function flip({ world, plane }: Site, index: number): Promise<number[]> {
  const { namespace = "", address } = world.sandboxes[index] ?? {};
  const tunnel = await Tunnel.open(plane, GITHUB, address);
  const times: number[] = [];
  for (const [policy, expected] of [
    ["DENY", "403 policy_denied"],
    ["ALWAYS", "200 undefined"],
  ] as const) {
    const start = performance.now();
    await world.rig.apply(policyIn(namespace, policy));
    for (; ; await setTimeout(POLL_MS)) {
      const response = await tunnel.send(READ_PULL);
      const body = await text(response);
      if (`${response.statusCode} ${response.headers["x-tidegate-error"]}` === expected) break;
      if (performance.now() > start + GIVE_UP_MS)
        throw new Error(`${policy} never became live in ${namespace}: ${body}`);
    }
    times.push(performance.now() - start);
    // Until the status is written too, so that no change overlaps the next.
    await world.rig.serve(policyIn(namespace, policy));
  }
  tunnel.close();
  return times;
}

export async function measurePolicyChange(site: Site): Promise<PolicyChange> {
  const times: number[] = [];
  for (let index = 0; index < 10; index++) times.push(...(await flip(site, index)));
  return { changes: times.length, medianMs: median(times), longestMs: Math.max(...times) };
}

/** For each change. */
export interface Recompiled {
  compiles: number;
  loads: number;
}

/** Counts calls inside both processes, because a pass that changes nothing leaves no trace. It slows them, so it comes last. */
export async function countRecompiles(site: Site): Promise<Recompiled> {
  const { rig, inspectors, sandboxes } = site.world;
  const operator = rig.part("operator-0");
  const logged = statSync(operator.log).size;
  let loads = 0;
  // The compiler runs in a worker process, which this inspector does not see. Each pass over a namespace calls it once.
  const compiles = await inspectors.operator.countCalls("passOver", async () => {
    loads = await inspectors.dataplane.countCalls("openPolicySet", () => flip(site, 0));
  });
  const published = [...operator.output(logged).matchAll(/"configuration_published".*"scope":"(.*?)"/g)];
  const scopes = [...new Set(published.map(([, scope]) => scope))].join();
  if (scopes !== sandboxes[0]?.namespace || compiles === 0 || loads === 0)
    throw new Error(
      `Two changes in one namespace led to ${compiles} compiles and ${loads} loads, and published "${scopes}".`,
    );
  return { compiles: compiles / 2, loads: loads / 2 };
}
