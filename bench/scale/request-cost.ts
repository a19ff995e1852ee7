// What a request costs in a large cluster, against one with one sandbox and one app. The runs are interleaved.
import { setTimeout } from "node:timers/promises";
import { GITHUB, READ_PULL } from "../calls.ts";
import { Tunnel } from "../client.ts";
import { drive } from "../load.ts";
import { type Measured, measure } from "../measure.ts";
import { figure, median } from "../results.ts";
import type { DataPlane } from "../tidegate.ts";
import { inParallel, range, type World } from "./world.ts";

const IN_FLIGHT = 32;
/** Longer than the gate keeps all of its idle connections to an origin. */
const PAUSE_MS = 5000;

/** Median CPU time for a request, in microseconds. */
interface Comparison {
  tunnels: number;
  small: number;
  large: number;
  /** In the large cluster. */
  afterPause?: number;
}

export interface RequestCost {
  /** One sandbox sends everything. */
  single: Comparison;
  /** Each tunnel of the large cluster is another sandbox's. The small cluster's one sandbox has as many tunnels. */
  spread: Comparison;
}

export interface Site {
  world: World;
  plane: DataPlane;
}

export interface Pace {
  rounds: number;
  seconds: number;
  warmUp: number;
  profile?: boolean;
}

async function compare(sites: Site[], count: number, senders: number, pace: Pace): Promise<Comparison> {
  const cells = [];
  for (const { world, plane } of sites) {
    const addresses = world.sandboxes.slice(0, senders).map(({ address }) => address);
    const tunnels = await inParallel(range(count), (at) =>
      Tunnel.open(plane, GITHUB, addresses[at % addresses.length]),
    );
    const lanes = range(IN_FLIGHT).map((lane) => tunnels.filter((_, at) => at % IN_FLIGHT === lane));
    const send = (seconds: number): Promise<Measured> =>
      measure(plane, world.origin, () => drive(lanes, READ_PULL, seconds));
    // Each sandbox has its own connections to the origin. One request on each tunnel opens those that have expired.
    const run = (seconds: number): Promise<Measured> => send(0).then(() => send(seconds));
    await run(pace.warmUp);
    cells.push({ world, tunnels, send, run, runs: [] as Measured[] });
  }
  for (let round = 0; round < pace.rounds; round++)
    for (const { run, runs } of round % 2 ? cells.toReversed() : cells) runs.push(await run(pace.seconds));
  if (senders > 1) await setTimeout(PAUSE_MS);
  const paused = senders > 1 ? await cells[1]?.send(0) : undefined;

  for (const { world, tunnels, run, runs } of cells) {
    const name = `scale-${world.sandboxes.length}-sandboxes-${count}-tunnels`;
    const all = (field: keyof Measured): string => runs.map((one) => figure(Number(one[field]))).join(" ");
    console.error(`${name}: ${all("cpuMicros")} µs; ${all("originConnections")} new origin connections a request`);
    if (pace.profile) await world.inspectors.dataplane.profile(name, () => run(pace.seconds));
    for (const tunnel of tunnels) tunnel.close();
  }
  const [small = 0, large = 0] = cells.map(({ runs }) => median(runs.map(({ cpuMicros }) => cpuMicros)));
  return { tunnels: count, small, large, afterPause: paused?.cpuMicros };
}

export async function measureRequestCost(small: Site, large: Site, pace: Pace): Promise<RequestCost> {
  const busy = Math.max(IN_FLIGHT, Math.round(large.world.sandboxes.length / 10));
  return {
    single: await compare([small, large], IN_FLIGHT, 1, pace),
    spread: await compare([small, large], busy, busy, { ...pace, warmUp: pace.warmUp / 3 }),
  };
}
