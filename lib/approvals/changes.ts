import { setTimeout as delay } from "node:timers/promises";
import { sql } from "kysely";
import { fromNow } from "../store/database.ts";
import type { Store } from "../store/store.ts";
import { NAMESPACE_TOPIC } from "./announce.ts";
import type { Approval } from "./approval.ts";
import { POLL_MS } from "./parking.ts";
import { type ApprovalFilter, getApproval, matching, type Reach } from "./read.ts";
import { expireLapsed } from "./record-decision.ts";
import { STATUS, type Status, UNSETTLED } from "./settle.ts";

/** A decision's time is taken before its commit, so each look goes back this far behind the one before. */
const OVERLAP_MS = 15_000;

/** "approval" is for one that is made or decided, and "progress" for a change in what waits on it or came of it. */
export interface Change {
  event: "approval" | "progress";
  approval: Approval;
}

type Seen = Pick<Approval, "decision"> & { status: string };

const seenAs = ({ decision, outcome, waiting, previous }: Pick<Approval, "decision"> & Status): Seen => ({
  decision,
  status: JSON.stringify([decision, outcome, waiting, previous]),
});

/**
 * Yields the pending approvals, then each change to an approval, until the signal aborts.
 * "looked" follows every look at the database; nothing that happens after the first is missed.
 */
export async function* approvalChanges(
  store: Store,
  reaches: () => Reach[],
  filter: ApprovalFilter,
  signal: AbortSignal,
): AsyncGenerator<Change | "looked"> {
  const { db, bus } = store;
  let hinted = new AbortController();
  const wake = (): void => hinted.abort();
  const unsubscribe = bus.subscribe(
    NAMESPACE_TOPIC,
    (changed) => reaches().some(({ uid }) => uid === changed) && wake(),
  );
  signal.addEventListener("abort", wake);
  let seen: Map<string, Seen> | undefined;
  let since: Date | undefined;
  try {
    while (!signal.aborted) {
      hinted = new AbortController();
      const watched = matching(reaches(), filter);
      await expireLapsed(store, watched);
      const { horizon } = await db.selectNoFrom(fromNow(-OVERLAP_MS).as("horizon")).executeTakeFirstOrThrow();
      const rows = await db
        .selectFrom("approvals")
        .select(["id", "decision", "namespace_uid", STATUS.as("status")])
        .select(sql<boolean>`coalesce(decided_at > ${since ?? horizon}, true)`.as("recent"))
        .where(watched)
        .where(sql<boolean>`(decided_at is null or decided_at > ${since ?? horizon}
          or settled_at > ${since ?? horizon} or ${UNSETTLED})`)
        .orderBy("created_at")
        .execute();
      const before = seen;
      const now = new Map(rows.map(({ id, decision, status }) => [id, seenAs({ decision, ...status })]));
      const changed = rows.filter(({ id, decision }) =>
        before ? before.get(id)?.status !== now.get(id)?.status : decision === null,
      );
      seen = now;
      since = horizon;
      yield "looked";
      for (const { id, namespace_uid, recent } of changed) {
        // The caller's rights may have been checked again since the look.
        const reach = reaches().find(({ uid }) => uid === namespace_uid);
        const approval = reach && (await getApproval(store, reach.uid, id, reach.only));
        if (!approval) continue;
        seen.set(id, seenAs(approval));
        const known = before?.get(id);
        yield { event: (known ? known.decision !== approval.decision : recent) ? "approval" : "progress", approval };
      }
      await delay(POLL_MS, undefined, { signal: hinted.signal }).catch(() => {});
    }
  } finally {
    unsubscribe();
    signal.removeEventListener("abort", wake);
  }
}
