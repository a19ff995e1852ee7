import type { Log } from "../log.ts";
import type { KubeClient } from "./client.ts";

/** What every loop that talks to Kubernetes needs. The loop ends when the signal aborts. */
export interface Kube {
  client: KubeClient;
  log: Log;
  signal: AbortSignal;
  /** The informers that are running. */
  watches: Set<{ resource: string; deadMs(): number }>;
}

/** Says why, if a cache is too old for the replica to be given new traffic. Pod addresses get reused, for one. */
export function staleness({ watches }: Kube, limitMs = 60_000): string | undefined {
  const dead = [...watches].find((watch) => watch.deadMs() > limitMs);
  return dead && `The watch on ${dead.resource} has been dead for ${Math.round(dead.deadMs() / 1000)} s.`;
}
