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

/** Logs new or newly decided approvals and wakes whoever waits. The writer calls it, after its commit. */
export function announce({ bus, log }: Store, rows: Announcement[]): void {
  for (const { id, namespace_uid, user_name, host, decision, decided_via, decided_by, ...fields } of rows) {
    log.info({
      event: decision ? "approval_decided" : "approval_requested",
      approval: id,
      ...fields,
      user: user_name ?? undefined,
      host: host ?? undefined,
      policy: "ASK",
      ...(decision && { decision, decidedVia: decided_via, decidedBy: decided_by ?? undefined }),
    });
    bus.publish(APPROVAL_TOPIC, id);
    bus.publish(NAMESPACE_TOPIC, namespace_uid);
  }
}
