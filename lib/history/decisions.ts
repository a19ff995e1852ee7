// Decisions are counted from the approvals themselves: one that is made after its client has left is in no request's record.
import { sql } from "kysely";
import type { Details } from "../approvals/approval.ts";
import { parseTarget, READ_ONLY } from "../approvals/approval.ts";
import type { ApprovalTarget } from "../approvals/request.ts";
import { auditText } from "../audit/rows.ts";
import type { Row } from "../store/database.ts";
import type { Keyring } from "../store/keyring.ts";
import type { Store } from "../store/store.ts";
import { ANSWERED, ANSWERED_READ, addTallies, type Count, TallySheet } from "./tallies.ts";

const BATCH_ROWS = 200;

type Decided = Row<"approvals"> & { decided_at: Date };

function countOf({ decision, decided_via }: Decided): Count {
  if (decision === "APPROVED") return decided_via === "USER" ? "approved" : "granted";
  return decision === "REJECTED" ? "rejected" : "expired";
}

function askedActions(keyring: Keyring, { id, details, action }: Decided): string[] {
  try {
    const { actions } = keyring.open<Details>(details, `approvals/${id}`);
    return actions.flatMap((one) => (one.policy === "ASK" && !one.target ? one.id : []));
  } catch {
    // One damaged row must not stop the count, and with it the deletion of old approvals.
    return [action];
  }
}

function placesOf(keyring: Keyring, row: Decided): [scope: string, name: string][] {
  const { kind, name } = parseTarget(row.target) as ApprovalTarget;
  if (kind === "Host")
    return [[row.decision === "APPROVED" && row.reason === READ_ONLY ? ANSWERED_READ : ANSWERED, name]];
  return [...new Set(askedActions(keyring, row).map(auditText))].map((action) => [row.target, action]);
}

/** Counts each decided approval once, in one namespace or in all. Call it before reading tallies or deleting approvals. */
export async function tallyDecisions({ db, keyring }: Store, namespaceUid?: string): Promise<void> {
  const within = namespaceUid === undefined ? sql`true` : sql`namespace_uid = ${namespaceUid}`;
  for (let taken = BATCH_ROWS; taken > 0; ) {
    taken = await db.transaction().execute(async (tx) => {
      const { rows } = await sql<Decided>`
        update approvals set tallied = true where id = any(array(select id from approvals
          where decision is not null and not tallied and ${within} order by id limit ${BATCH_ROWS} for no key update))
        returning *`.execute(tx);
      const sheet = new TallySheet();
      for (const row of rows)
        for (const [scope, name] of placesOf(keyring, row))
          sheet.row(row.namespace_uid, scope, name, row.decided_at)[countOf(row)]++;
      await addTallies(tx, sheet.rows());
      return rows.length;
    });
  }
}
