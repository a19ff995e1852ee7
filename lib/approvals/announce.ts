import type { Row } from "../store/database.ts";
import type { Store } from "../store/store.ts";

/** Carries the id of an approval that has changed. */
export const APPROVAL_TOPIC = "approval";
/** Carries the UID of a namespace whose approvals have changed. */
export const NAMESPACE_TOPIC = "namespace-approvals";

export const ANNOUNCED = [
  "id",
  "namespace",
  "namespace_uid",
  "sandbox",
  "user_name",
  "target",
  "action",
  "rule",
  "method",
  "host",
  "decision",
  "decided_via",
  "decided_by",
] as const;

export type Announcement = Pick<Row<"approvals">, (typeof ANNOUNCED)[number]>;

function logState({ log }: Store, row: Announcement): void {
  const { id, namespace, sandbox, target, action, rule, method, decision } = row;
  log.info({
    event: decision ? "approval_decided" : "approval_requested",
    ...{ approval: id, namespace, sandbox, target, action, rule, method },
    user: row.user_name ?? undefined,
    host: row.host ?? undefined,
    policy: "ASK",
    ...(decision && { decision, decidedVia: row.decided_via, decidedBy: row.decided_by ?? undefined }),
  });
}

/** Logs new or newly decided approvals and wakes whoever waits. The writer calls it, after its commit. */
export function announce(store: Store, rows: Announcement[]): void {
  for (const row of rows) {
    logState(store, row);
    store.bus.publish(APPROVAL_TOPIC, row.id);
    store.bus.publish(NAMESPACE_TOPIC, row.namespace_uid);
  }
}

/** For one that was written as approved. Nothing waits on it, and its outcome will wake those who watch. */
export function announceCovered(store: Store, row: Announcement): void {
  logState(store, { ...row, decision: null });
  logState(store, row);
}
