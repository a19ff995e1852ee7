// Setting the stop label is a stop, and removing it is a resume. Only the webhook learns who does either.
import { setTimeout as delay } from "node:timers/promises";
import { ANNOTATIONS, LABELS } from "../../crds/names.ts";
import type { KubeObject } from "../../lib/kube/objects.ts";
import { reasonOf } from "../../lib/kube/retry.ts";
import type { Tenants } from "../../lib/kube/tenants.ts";
import { type IdentityKeys, type Pod, sandboxOf } from "../../lib/sandbox/sandbox.ts";
import { namesOf, type Subject } from "../../lib/stops/stop.ts";
import { listStops, resume, stop } from "../../lib/stops/stored-stops.ts";
import type { Store } from "../../lib/store/store.ts";
import type { Caller } from "../api/caller.ts";
import { ApiError } from "../api/errors.ts";
import { checkMayLift, isPlatform, RESUME } from "../api/stop-rights.ts";
import type { Review, Ruling } from "./review.ts";

/** The label takes effect once the pod is stored, so it does not wait long for a database. */
const PATIENCE_MS = 2000;
const MAX_REASON = 1024;

export interface StopLabels {
  store: Store;
  tenants: Pick<Tenants, "get">;
  keys: IdentityKeys;
  /** Takes the user as JSON. */
  callerOf(user: string): Promise<Caller>;
  /** Whether a name is that of a service account that some sandbox runs as. */
  isSandbox(name: string): Promise<boolean>;
}

type Update = Review<KubeObject> & { oldObject: KubeObject };

const isLabelled = ({ metadata }: KubeObject): boolean => metadata.labels?.[LABELS.stop] !== undefined;

/** A stopped pod's policies do not matter, so they are compared as they will be once it is resumed. */
export function withoutStop<T extends KubeObject>(pod: T): T {
  const { [LABELS.stop]: _, ...labels } = pod.metadata.labels ?? {};
  return { ...pod, metadata: { ...pod.metadata, labels } };
}

/** Also of a pod that has ended, since the next of its name is stopped too. */
function subjectIn({ metadata }: KubeObject, keys: IdentityKeys): Subject {
  const sandbox = sandboxOf({ metadata } as Pod, keys);
  return { kind: "sandbox", names: sandbox ? namesOf(sandbox) : [] };
}

async function labelSet({ store, tenants, keys }: StopLabels, review: Update, caller: Caller): Promise<Ruling> {
  const { object: pod, namespace = "" } = review;
  const tenant = tenants.get(namespace);
  if (!tenant || review.dryRun) return {};
  const reason = pod.metadata.annotations?.[ANNOTATIONS.stopReason]?.slice(0, MAX_REASON);
  const storing = isPlatform(caller)
    .then((platform) => stop(store, tenant, subjectIn(pod, keys), { by: caller.name, via: "label", reason, platform }))
    .then(() => undefined, reasonOf);
  const fault = await Promise.race([storing, delay(PATIENCE_MS, "the database is slow", { ref: false })]);
  if (!fault) return {};
  store.log.warn({ event: "stop_unrecorded", namespace, pod: pod.metadata.name, by: caller.name, reason: fault });
  return { warnings: [`the pod is stopped, but who did it may be only in the operator's log: ${fault}`] };
}

async function labelRemoved(labels: StopLabels, review: Update, caller: Caller): Promise<Ruling> {
  const { store, tenants, keys } = labels;
  const { oldObject: old, namespace = "" } = review;
  const refused = (why: string): Ruling => ({ refusals: [`removing the label ${LABELS.stop} is a resume. ${why}`] });
  if (await labels.isSandbox(caller.name)) return refused(`A sandbox runs as ${caller.name}, which may not do that.`);
  if (!(await caller.may({ namespace, ...RESUME })))
    return refused(`${caller.name} may not resume sandboxes in the namespace ${namespace}.`);
  const tenant = tenants.get(namespace);
  const standing = tenant ? await listStops(store.db, tenant.uid, subjectIn(old, keys)) : [];
  const rows = standing.filter(({ via }) => via === "label");
  try {
    await checkMayLift(caller, rows);
  } catch (error) {
    if (error instanceof ApiError) return refused(error.message);
    throw error;
  }
  if (!review.dryRun) await resume(store, rows, { by: caller.name, via: "label" });
  return rows.length < standing.length ? { warnings: ["the sandbox has another stop; see tidegate stops"] } : {};
}

/** Call it only for an update that nothing else refuses. Should that fail later, the sandbox is left stopped. */
export async function ruleOnStopLabel(labels: StopLabels, review: Update): Promise<Ruling> {
  const labelled = isLabelled(review.object);
  if (labelled === isLabelled(review.oldObject)) return {};
  return (labelled ? labelSet : labelRemoved)(labels, review, await labels.callerOf(JSON.stringify(review.userInfo)));
}
