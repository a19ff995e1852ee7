import { setTimeout } from "node:timers/promises";
import type { ProxyServer } from "./client.ts";
import type { Load } from "./load.ts";
import type { Origin } from "./origin.ts";
import { acceptedConnections, cpuMicros, forgetPeakMemory, memoryMiB } from "./processes.ts";

/** Which log lines and audit rows are a run's: those of a host or of the hosts below it, which have this word. */
export interface Records {
  host: string;
  word: string;
}

export interface Engine extends ProxyServer {
  name: string;
  version: string;
  /** Node's major version, if it runs on Node. */
  node?: number;
  pid: number;
  /** Call it before a run. What it returns waits for the run's records, and rejects if one is missing. */
  watchRecords?(records?: Records): (load: Load) => Promise<void>;
  databaseMicros?(): number;
}

export interface Measured extends Load {
  /** For each request, like the next three. */
  cpuMicros: number;
  databaseMicros: number;
  originConnections: number;
  clientConnections: number;
  memoryMiB: number;
}

/**
 * One run. The clock starts after the lead-in, in which connections are opened. It stops once the last record is
 * written, so that work put off until later counts too.
 */
export async function measure<T extends Load>(
  engine: Engine,
  origin: Origin,
  send: () => Promise<T>,
  leadInSeconds = 0,
  records?: Records,
): Promise<T & Measured> {
  const read = async (): Promise<Record<"requests" | "connections" | "accepted" | "cpu" | "database", number>> => ({
    ...(await origin.counts()),
    accepted: acceptedConnections(),
    cpu: cpuMicros(engine.pid),
    database: engine.databaseMicros?.() ?? Number.NaN,
  });
  const recorded = engine.watchRecords?.(records);
  forgetPeakMemory(engine.pid);
  const before = await read();
  const [load, start] = await Promise.all([
    send(),
    leadInSeconds ? setTimeout(leadInSeconds * 1000).then(read) : before,
  ]);
  await recorded?.(load);
  const end = await read();
  const seen = end.requests - before.requests;
  if (seen !== load.requests)
    throw new Error(`${engine.name} answered ${load.requests} requests, but the origin saw ${seen}.`);
  const each = (field: keyof typeof end): number => (end[field] - start[field]) / (end.requests - start.requests);
  return {
    ...load,
    cpuMicros: each("cpu"),
    databaseMicros: each("database"),
    originConnections: each("connections"),
    clientConnections: each("accepted") - each("connections"),
    memoryMiB: memoryMiB(engine.pid, "VmHWM"),
  };
}
