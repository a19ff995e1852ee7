// The one place that writes status and Events.
import { isDeepStrictEqual } from "node:util";
import type { Condition } from "../../crds/common.ts";
import { ignoring } from "../../lib/kube/client.ts";
import type { Kube } from "../../lib/kube/kube.ts";
import { collectionOf, EVENTS } from "../../lib/kube/objects.ts";
import { reasonOf } from "../../lib/kube/retry.ts";
import { WorkQueue } from "../../lib/kube/work-queue.ts";
import type { Database } from "../../lib/store/database.ts";
import { type Observed, ROLLING_OUT, readyOf, statusOf } from "./conditions.ts";
import type { Outcome } from "./configuration.ts";
import { type AnyResource, type Resources, revisionOf } from "./resources.ts";
import { Rollout } from "./rollout.ts";

/** Returns the function that takes each outcome. Status has its own queue, so it never delays configuration. */
export function startStatus(
  kube: Kube,
  { namespace, db, resources }: { namespace: string; db: Database; resources: Resources },
): (scope: string, outcome: Outcome) => void {
  const outcomes = new Map<string, Outcome>();
  const queue = new WorkQueue(kube, "status", resources.synced, reconcile);
  const rollout = new Rollout(kube, namespace, db, (scope) => queue.add(scope));

  async function reconcile(scope: string): Promise<void> {
    const outcome = outcomes.get(scope);
    if (!outcome) return;
    const { revisions, problems, digest, unpublished } = outcome;
    const failures: unknown[] = [];
    for (const resource of resources.in(scope)) {
      // A later pass takes over, with a newer outcome.
      if (kube.signal.aborted || outcomes.get(scope) !== outcome) return;
      if (!revisions.has(revisionOf(resource))) continue;
      const findings = problems.filter(({ kind, name }) => kind === resource.kind && name === resource.metadata.name);
      const unserved = digest && rollout.unserved(scope, digest);
      await write(kube, resource, { findings, unpublished, unserved }).catch((error) => failures.push(error));
    }
    if (failures.length > 0) throw failures[0];
  }

  resources.onChange((scope) => queue.add(scope));
  return (scope, outcome) => {
    const last = outcomes.get(scope);
    if (outcome.digest !== last?.digest || outcome.revisions.size === 0) rollout.forget(scope);
    if (outcome.revisions.size === 0) outcomes.delete(scope);
    else if (!isDeepStrictEqual(outcome, last)) outcomes.set(scope, outcome);
    queue.add(scope);
  };
}

async function write(kube: Kube, resource: AnyResource, observed: Observed): Promise<void> {
  const status = statusOf(resource, observed, new Date());
  if (isDeepStrictEqual(status, resource.status)) return;
  // With the version, a write from a stale cache fails instead of repeating an Event. The watch brings another pass.
  const { namespace, name, resourceVersion } = resource.metadata;
  const applied = await kube.client
    .apply(collectionOf(resource.kind), { metadata: { namespace, name, resourceVersion }, status }, "status")
    .then(() => true, ignoring(404, 409));
  const ready = readyOf(status);
  if (applied && ready && ready.reason !== ROLLING_OUT) await announce(kube, resource, ready);
}

async function announce({ client, log }: Kube, resource: AnyResource, { reason, message }: Condition): Promise<void> {
  const { apiVersion, kind, metadata } = resource;
  const { namespace, name, uid } = metadata;
  const now = new Date().toISOString();
  const event = {
    // Kubernetes keeps the Events of cluster-scoped objects in "default".
    metadata: { namespace: namespace ?? "default", generateName: `${name}-` },
    involvedObject: { apiVersion, kind, namespace, name, uid },
    type: reason === "Served" ? "Normal" : "Warning",
    reason,
    message,
    source: { component: "tidegate" },
    firstTimestamp: now,
    lastTimestamp: now,
    count: 1,
  };
  // The status says the same, so a lost Event is not retried.
  await client.create(EVENTS, event).catch((error) => log.warn({ event: "event_lost", reason: reasonOf(error) }));
}
