// One replica with an idle tunnel from every sandbox and a parked request from every fifth, and decisions in that crowd.
import { EventEmitter, once } from "node:events";
import { readFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import { until } from "../../test/support/rig/part.ts";
import { type Call, GITHUB, OPEN_ISSUE, READ_PULL, SPLICED } from "../calls.ts";
import { Tunnel } from "../client.ts";
import { cpuMicros, forgetPeakMemory, memoryMiB, scratch } from "../processes.ts";
import { percentile } from "../results.ts";
import type { Site } from "./request-cost.ts";
import { gauge, inParallel } from "./world.ts";

/** Where the origin notes when each POST came. */
export const ARRIVALS = scratch("arrivals");
const MAX_DECISIONS = 500;
const QUIET_SECONDS = 5;
/** Well within the time after which the gate closes an idle tunnel. */
const REFRESH_MS = 60_000;
/** It keeps a tunnel open on a slow machine, and costs little, because the policy denies it. */
const DENIED: Call = { ...READ_PULL, path: "/repos/acme/shop/branches" };

export interface Crowd {
  intercepted: number;
  spliced: number;
  parked: number;
  peakMiB: number;
  /** The share of a core that the data plane takes while they all wait. */
  waitingCpu: number;
  /** Of the data plane and the operator together. */
  databaseConnections: number;
  decisions: number;
  p50Ms: number;
  p99Ms: number;
}

/** Each intercepted tunnel carries a request before it falls idle. It costs more memory than a spliced one, so most are. */
async function openIdle({ world, plane }: Site): Promise<Record<"intercepted" | "spliced", Tunnel[]>> {
  const addresses = world.sandboxes.map(({ address }) => address);
  const direct = { ...plane, trust: world.origin.trust };
  const spliced = await inParallel(addresses.splice(0, addresses.length / 5), (from) =>
    Tunnel.open(direct, SPLICED, from),
  );
  const intercepted: Tunnel[] = [];
  for (let refreshed = Date.now(); addresses.length > 0; ) {
    const batch = await inParallel(addresses.splice(0, 200), (from) => Tunnel.open(plane, GITHUB, from));
    await inParallel(batch, (tunnel) => tunnel.verify(READ_PULL));
    intercepted.push(...batch);
    if (Date.now() < refreshed + REFRESH_MS) continue;
    refreshed = Date.now();
    await inParallel(intercepted, async (tunnel) => text(await tunnel.send(DENIED)));
  }
  return { intercepted, spliced };
}

/** Each time runs from before the call to the API until the origin has the request. */
async function decide({ world }: Site, releases: EventEmitter): Promise<number[]> {
  const { rig, tokens } = world;
  const lists = await inParallel([...tokens], async ([namespace, token]) => {
    const { body } = await rig.api<{ items: { id: string }[] }>({
      token,
      path: `${namespace}/approvals?state=pending`,
    });
    return body.items.map(({ id }) => ({ token, path: `${namespace}/approvals/${id}/decision` }));
  });
  const sent: number[] = [];
  for (const call of lists.flat().slice(0, MAX_DECISIONS)) {
    // The pauses spread the decisions over many of the replica's polls.
    await setTimeout(10);
    const released = once(releases, "released", { signal: AbortSignal.timeout(60_000) });
    sent.push(Date.now());
    const answer = await rig.api({ ...call, body: { decision: "APPROVED" } });
    if (answer.status !== 200) throw new Error(`A decision got ${answer.status}: ${answer.text}`);
    await released;
  }
  return sent;
}

export async function measureCrowd(site: Site, profile = false): Promise<Crowd> {
  const { world, plane } = site;
  const arrived = (): number[] =>
    readFileSync(ARRIVALS, "utf8")
      .match(/\S+/g)
      ?.map((time) => Number(time) * 1000) ?? [];
  const earlier = arrived().length;
  forgetPeakMemory(plane.pid);

  const releases = new EventEmitter();
  let over = false;
  const askers = await inParallel(world.sandboxes.slice(0, world.sandboxes.length / 5), async ({ address }) => {
    const tunnel = await Tunnel.open(plane, GITHUB, address);
    tunnel.verify(OPEN_ISSUE).then(
      () => releases.emit("released"),
      (error) => over || releases.emit("error", error),
    );
    return tunnel;
  });
  await until("the approvals", async () => (await gauge(plane, "approvals_requested_total")) === askers.length);
  const { intercepted, spliced } = await openIdle(site);

  await setTimeout(1000);
  const cpu = cpuMicros(plane.pid);
  await setTimeout(QUIET_SECONDS * 1000);
  const waitingCpu = (cpuMicros(plane.pid) - cpu) / (QUIET_SECONDS * 1e6);
  const others =
    "select count(*) from pg_stat_activity where backend_type = 'client backend' and pid <> pg_backend_pid()";
  const databaseConnections = Number((await world.database.query(others)).rows[0].count);
  const tunnels = [...askers, ...intercepted, ...spliced];
  const closed = tunnels.filter(({ socket }) => socket.destroyed).length;
  const parked = await gauge(plane, "parked_requests");
  if (closed > 0 || parked !== askers.length)
    throw new Error(`The gate has closed ${closed} tunnels, and ${parked} of ${askers.length} requests are parked.`);

  const deciding = (): Promise<number[]> => decide(site, releases);
  const sent = await (profile ? world.inspectors.dataplane.profile(`scale-${parked}-parked`, deciding) : deciding());
  await until("the origin's log", () => arrived().length >= earlier + sent.length);
  const times = arrived()
    .slice(earlier)
    .map((time, index) => time - (sent[index] ?? Number.NaN));
  if (times.length !== sent.length) throw new Error(`${sent.length} decisions released ${times.length} requests.`);
  const peakMiB = memoryMiB(plane.pid, "VmHWM");
  over = true;
  for (const tunnel of tunnels) tunnel.close();
  return {
    ...{ intercepted: intercepted.length, spliced: spliced.length, parked, peakMiB, waitingCpu, databaseConnections },
    ...{ decisions: sent.length, p50Ms: percentile(times, 50), p99Ms: percentile(times, 99) },
  };
}
