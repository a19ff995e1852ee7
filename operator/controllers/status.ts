// The one place that writes status, and the Events that go with it.

import { isDeepStrictEqual } from "node:util";
import type { Condition } from "../../crds/common.ts";
import { API_VERSION } from "../../crds/names.ts";
import { ignoring } from "../../lib/kube/client.ts";
import type { Kube } from "../../lib/kube/kube.ts";
import { collectionOf } from "../../lib/kube/objects.ts";
import { WorkQueue } from "../../lib/kube/work-queue.ts";
import type { Database } from "../../lib/store/database.ts";
import { type Observed, ROLLING_OUT, readyOf, statusOf } from "./conditions.ts";
import type { Outcome } from "./configuration.ts";
import { recordEvent } from "./events.ts";
import type { Compiled } from "./resources.ts";
import { watchRollout } from "./rollout.ts";

/** After this long, a namespace with many statuses to write lets the others go first. */
const TURN_MS = 250;

export interface StatusOptions {
  /** Tidegate's own. */
  namespace: string;
  db: Database;
  /** Asks for a new outcome, because a resource has changed since this one was made. */
  outdated(scope: string): void;
}

/** Returns the function that takes each outcome. Status has its own queue, so it never delays configuration. */
export function startStatus(kube: Kube, options: StatusOptions): (scope: string, outcome: Outcome) => void {
  /** Those that have more to be written. */
  const outcomes = new Map<string, Outcome>();
  const queue = new WorkQueue(kube, "status", Promise.resolve(), reconcile);
  const rollout = watchRollout(kube, options.namespace, options.db, (scope) => queue.add(scope));

  async function reconcile(scope: string): Promise<void> {
    const outcome = outcomes.get(scope);
    if (!outcome) return;
    const { resources, digest, unpublished } = outcome;
    const unserved = digest && rollout.unserved(scope, digest);
    const turnEnd = performance.now() + TURN_MS;
    const failures: unknown[] = [];
    for (const resource of resources) {
      // A later pass takes over, with a newer outcome.
      if (outcomes.get(scope) !== outcome) return;
      const observed = { findings: resource.findings, unpublished, unserved };
      const written = await write(kube, resource, observed).catch((error) => void failures.push(error));
      if (written === "outdated") options.outdated(scope);
      if (written === "written" && performance.now() > turnEnd) return queue.add(scope);
    }
    if (failures.length > 0) throw failures[0];
    if (!unserved && outcomes.get(scope) === outcome) outcomes.delete(scope);
  }

  return (scope, outcome) => {
    if (!outcome.digest || outcome.resources.length === 0) rollout.forget(scope);
    outcomes.set(scope, outcome.resources.length > 0 ? outcome : { ...outcome, digest: undefined });
    queue.add(scope);
  };
}

async function write(kube: Kube, resource: Compiled, observed: Observed): Promise<"written" | "outdated" | undefined> {
  const status = statusOf(resource, observed, new Date());
  if (isDeepStrictEqual(status, resource.status)) return undefined;
  // With the version, a write that is late fails, instead of repeating an Event or undoing another leader's.
  const { namespace, name, resourceVersion } = resource.metadata;
  const applied = await kube.client
    .apply(collectionOf(resource.kind), { metadata: { namespace, name, resourceVersion }, status }, "status")
    .catch(ignoring(404, 409));
  if (!applied) return "outdated";
  resource.metadata.resourceVersion = applied.metadata.resourceVersion;
  resource.status = status;
  const ready = readyOf(status);
  if (ready && ready.reason !== ROLLING_OUT) await announce(kube, resource, ready);
  return "written";
}

/** The status says the same, so a lost Event does no harm. */
function announce(kube: Kube, { kind, metadata }: Compiled, { reason, message }: Condition): Promise<void> {
  const { namespace, name, uid } = metadata;
  const type = reason === "Served" ? "Normal" : "Warning";
  // This Event is in the namespace "default", which may be a tenant's, and the message may name a Secret and its keys.
  const told = kind === "ClusterExternalApp" && type === "Warning" ? "Its status says more." : message;
  return recordEvent(kube, { apiVersion: API_VERSION, kind, namespace, name, uid }, { type, reason, message: told });
}
