import { startLoop } from "../../lib/async/loop.ts";
import type { Kube } from "../../lib/kube/kube.ts";
import { isReady, watchReplicaPods } from "../../lib/kube/replica-pods.ts";
import { pause, reasonOf } from "../../lib/kube/retry.ts";
import type { Database } from "../../lib/store/database.ts";
import { freshReplicas } from "../../lib/store/replicas.ts";

const POLL_MS = 250;

const BEHIND = "Not every ready data-plane replica serves this generation yet.";
const NO_REPLICA = "No data-plane replica is ready.";
const NO_DATABASE = "The operator cannot read from PostgreSQL what the data plane serves.";

interface Awaited {
  digest: string;
  unserved: string | undefined;
}

export interface Rollout {
  /** Why this digest is not known to be served. `onProgress` is called whenever the answer changes. */
  unserved(scope: string, digest: string): string | undefined;
  forget(scope: string): void;
}

/** Finds out when every ready data-plane replica serves a configuration. It polls only while one is awaited. */
export function watchRollout(
  kube: Kube,
  namespace: string,
  db: Database,
  onProgress: (scope: string) => void,
): Rollout {
  const pods = watchReplicaPods(kube, namespace);
  const scopes = new Map<string, Awaited>();

  async function look(): Promise<void> {
    const awaited = [...scopes].filter(([, { unserved }]) => unserved);
    const replicas = awaited.length > 0 ? await readyReplicas() : [];
    for (const [scope, state] of awaited) {
      const unserved = obstacle(replicas, scope, state.digest);
      if (unserved === state.unserved) continue;
      state.unserved = unserved;
      onProgress(scope);
    }
    if (!replicas) await pause(7 * POLL_MS, kube.signal);
  }

  /** What each ready replica serves. */
  async function readyReplicas(): Promise<Record<string, string>[] | undefined> {
    try {
      const records = await freshReplicas(db);
      const ready = pods.all().filter(isReady);
      return ready.map(({ metadata }) => records.find(({ name }) => name === metadata.name)?.serving ?? {});
    } catch (error) {
      kube.log.warn({ event: "replicas_unknown", reason: reasonOf(error) });
      return undefined;
    }
  }

  void pods.synced.then(() => startLoop(look, { everyMs: POLL_MS, atOnce: true, signal: kube.signal }));
  return {
    unserved(scope, digest) {
      if (scopes.get(scope)?.digest !== digest) scopes.set(scope, { digest, unserved: BEHIND });
      return scopes.get(scope)?.unserved;
    },
    forget: (scope) => scopes.delete(scope),
  };
}

function obstacle(replicas: Record<string, string>[] | undefined, scope: string, digest: string): string | undefined {
  if (!replicas) return NO_DATABASE;
  if (replicas.length === 0) return NO_REPLICA;
  return replicas.every((serving) => serving[scope] === digest) ? undefined : BEHIND;
}
