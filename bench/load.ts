// Keeps requests in flight, and times them.
import type { Call } from "./calls.ts";
import type { Tunnel } from "./client.ts";
import { percentile } from "./results.ts";

export interface Load {
  requests: number;
  perSecond: number;
  p50Ms: number;
  p99Ms: number;
  /** The cipher and the key that the client got. */
  tls?: string;
  /** How many spliced tunnels carried the requests, if any did. */
  splices?: number;
}

type Sender = Pick<Tunnel, "verify">;

/** Each lane keeps one request in flight, and takes its tunnels in turn. */
export async function drive(lanes: Sender[][], call: Call, seconds: number): Promise<Load> {
  const times: number[] = [];
  const start = performance.now();
  const loop = async (tunnels: Sender[]): Promise<void> => {
    for (let turn = 0; turn < tunnels.length || performance.now() < start + seconds * 1000; turn++) {
      const sent = performance.now();
      await tunnels[turn % tunnels.length]?.verify(call);
      times.push(performance.now() - sent);
    }
  };
  await Promise.all(lanes.map(loop));
  const perSecond = (times.length * 1000) / (performance.now() - start);
  return { requests: times.length, perSecond, p50Ms: percentile(times, 50), p99Ms: percentile(times, 99) };
}
