// A waiting MCP call holds a ticket on its approval's row, and cannot consume the approval without it. Cancelling
// the call removes the ticket, so that it works from any replica and does not depend on the bus.
import { randomUUID } from "node:crypto";
import { sql } from "kysely";
import type { Database } from "../store/database.ts";
import type { Keyring } from "../store/keyring.ts";
import { inLockOrder } from "../store/lock-order.ts";
import type { Asker } from "./request.ts";

/** What every ticket of a call starts with. */
export function ticketPrefix(keyring: Keyring, { sandboxUid, sessionTag }: Asker, call: string): string {
  return `${keyring.digest([sandboxUid, sessionTag, call])}:`;
}

/** Each ticket is unique, so that a new call that reuses a cancelled call's key does not revive it. */
export function issueTicket(keyring: Keyring, asker: Asker, call: string): string {
  return ticketPrefix(keyring, asker, call) + randomUUID();
}

/** Returns the ids of the approvals that lost a ticket. */
export async function revokeTickets(db: Database, asker: Asker, prefix: string): Promise<string[]> {
  const held = sql`namespace_uid = ${asker.namespaceUid} and sandbox_uid = ${asker.sandboxUid}
    and exists (select from unnest(calls) ticket where starts_with(ticket, ${prefix}))`;
  const rows = await db
    .updateTable("approvals")
    .set({ calls: sql`array(select ticket from unnest(calls) ticket where not starts_with(ticket, ${prefix}))` })
    .where(inLockOrder(held))
    .returning("id")
    .execute();
  return rows.map(({ id }) => id);
}

/** Takes tickets off a row, and says whether they were all still there. */
export async function withdrawTickets(db: Database, id: string, tickets: string[]): Promise<boolean> {
  if (tickets.length === 0) return true;
  const { rows } = await sql<{ held: boolean }>`
    with before as (select id, calls from approvals where id = ${id} for update)
    update approvals set calls = array(select unnest(before.calls) except select unnest(${tickets}::text[]))
    from before where approvals.id = before.id
    returning before.calls @> ${tickets}::text[] as held`.execute(db);
  return rows[0]?.held ?? false;
}
