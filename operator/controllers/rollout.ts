import { startLoop } from "../../lib/async/loop.ts";
import type { Informer } from "../../lib/kube/informer.ts";
import type { Kube } from "../../lib/kube/kube.ts";
import { isReady, type ReplicaPod, watchReplicaPods } from "../../lib/kube/replica-pods.ts";
import { pause, reasonOf } from "../../lib/kube/retry.ts";
import type { Database } from "../../lib/store/database.ts";
import { FRESH_MS, listReplicas } from "../../lib/store/replicas.ts";

const POLL_MS = 250;

const BEHIND = "Not every ready data-plane replica serves this generation yet.";
const NO_REPLICA = "No data-plane replica is ready.";
const NO_DATABASE = "The operator cannot read from PostgreSQL what the data plane serves.";

interface Awaited {
  digest: string;
  unserved: string | undefined;
}

/** Finds out when every ready data-plane replica serves a configuration. It polls only while one is awaited. */
export class Rollout {
  readonly #kube: Kube;
  readonly #db: Database;
  readonly #pods: Informer<ReplicaPod>;
  readonly #onProgress: (scope: string) => void;
  readonly #scopes = new Map<string, Awaited>();

  constructor(kube: Kube, namespace: string, db: Database, onProgress: (scope: string) => void) {
    this.#kube = kube;
    this.#db = db;
    this.#onProgress = onProgress;
    this.#pods = watchReplicaPods(kube, namespace);
    const timing = { everyMs: POLL_MS, atOnce: true, signal: kube.signal };
    void this.#pods.synced.then(() => startLoop(() => this.#look(), timing));
  }

  /** Why this digest is not known to be served. `onProgress` is called whenever the answer changes. */
  unserved(scope: string, digest: string): string | undefined {
    if (this.#scopes.get(scope)?.digest !== digest) this.#scopes.set(scope, { digest, unserved: BEHIND });
    return this.#scopes.get(scope)?.unserved;
  }

  forget(scope: string): void {
    this.#scopes.delete(scope);
  }

  async #look(): Promise<void> {
    const awaited = [...this.#scopes].filter(([, { unserved }]) => unserved);
    const replicas = awaited.length > 0 ? await this.#readyReplicas() : [];
    for (const [scope, state] of awaited) {
      const unserved = obstacle(replicas, scope, state.digest);
      if (unserved === state.unserved) continue;
      state.unserved = unserved;
      this.#onProgress(scope);
    }
    if (!replicas) await pause(7 * POLL_MS, this.#kube.signal);
  }

  /** What each ready replica serves. */
  async #readyReplicas(): Promise<Record<string, string>[] | undefined> {
    try {
      const records = (await listReplicas(this.#db)).filter(({ ageMs }) => ageMs < FRESH_MS);
      const ready = this.#pods.all().filter(isReady);
      return ready.map(({ metadata }) => records.find(({ name }) => name === metadata.name)?.serving ?? {});
    } catch (error) {
      this.#kube.log.warn({ event: "replicas_unknown", reason: reasonOf(error) });
      return undefined;
    }
  }
}

function obstacle(replicas: Record<string, string>[] | undefined, scope: string, digest: string): string | undefined {
  if (!replicas) return NO_DATABASE;
  if (replicas.length === 0) return NO_REPLICA;
  return replicas.every((serving) => serving[scope] === digest) ? undefined : BEHIND;
}
