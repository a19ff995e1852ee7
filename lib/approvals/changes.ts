import { setTimeout as delay } from "node:timers/promises";
import { sql } from "kysely";
import { fromNow } from "../store/database.ts";
import type { Store } from "../store/store.ts";
import type { Decision } from "../store/tables/approvals.ts";
import { NAMESPACE_TOPIC } from "./announce.ts";
import type { Approval } from "./approval.ts";
import { POLL_MS } from "./parking.ts";
import { type ApprovalFilter, getApproval, matching, type Reach } from "./read.ts";
import { expireLapsed } from "./record-decision.ts";

/** A decision's time is taken before its commit, so each look goes back this far behind the one before. */
const OVERLAP_MS = 15_000;

/**
 * Yields the pending approvals, then each approval that is made or decided, until the signal aborts.
 * "looked" follows every look at the database; nothing that happens after the first is missed.
 */
export async function* approvalChanges(
  store: Store,
  reaches: () => Reach[],
  filter: ApprovalFilter,
  signal: AbortSignal,
): AsyncGenerator<Approval | "looked"> {
  const { db, bus } = store;
  let hinted = new AbortController();
  const wake = (): void => hinted.abort();
  const unsubscribe = bus.subscribe(
    NAMESPACE_TOPIC,
    (changed) => reaches().some(({ uid }) => uid === changed) && wake(),
  );
  signal.addEventListener("abort", wake);
  let seen: Map<string, Decision | null> | undefined;
  let since: Date | undefined;
  try {
    while (!signal.aborted) {
      hinted = new AbortController();
      const watched = matching(reaches(), filter);
      await expireLapsed(store, watched);
      const { horizon } = await db.selectNoFrom(fromNow(-OVERLAP_MS).as("horizon")).executeTakeFirstOrThrow();
      const rows = await db
        .selectFrom("approvals")
        .select(["id", "decision", "namespace_uid"])
        .where(watched)
        .where(sql<boolean>`(decided_at is null or decided_at > ${since ?? horizon})`)
        .orderBy("created_at")
        .execute();
      const changed = rows.filter(({ id, decision }) => (seen ? seen.get(id) !== decision : decision === null));
      seen = new Map(rows.map(({ id, decision }) => [id, decision]));
      since = horizon;
      yield "looked";
      for (const { id, namespace_uid } of changed) {
        // The caller's rights may have been checked again since the look.
        const reach = reaches().find(({ uid }) => uid === namespace_uid);
        const approval = reach && (await getApproval(store, reach.uid, id, reach.only));
        if (!approval) continue;
        seen.set(id, approval.decision);
        yield approval;
      }
      await delay(POLL_MS, undefined, { signal: hinted.signal }).catch(() => {});
    }
  } finally {
    unsubscribe();
    signal.removeEventListener("abort", wake);
  }
}
