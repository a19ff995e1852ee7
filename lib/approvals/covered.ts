// A request that grants or a pre-approval cover has nobody to wait for, so one statement writes, approves and consumes
// its approval. It asks what `approveCovered` and `consume` would.
import { sql } from "kysely";
import { LRUCache } from "lru-cache";
import { type Database, fromNow, NOW } from "../store/database.ts";
import { prepared } from "../store/prepared.ts";
import type { Store } from "../store/store.ts";
import { type Announcement, announceCovered } from "./announce.ts";
import { formatTarget } from "./approval.ts";
import { RETRIES_SINCE } from "./consume.ts";
import { type Entry, rowFor, shownFor, Unpaid, unlessUnpaid } from "./enter.ts";
import { BY_COVER, COVERED, OPEN } from "./record-decision.ts";

export type Taken = Announcement & { grant_id: string | null };
type Cover = Pick<Taken, "id" | "decided_via" | "decided_by" | "grant_id">;

const GIVEN = sql.raw(`id, namespace, namespace_uid, sandbox, sandbox_uid, user_name, session, session_key, target,
  action, rule, method, host, fingerprint, scopes, narrow_scopes, pre_approvable, calls, waiters, deciders, expires_at`);

/** What a person has said, or is being asked, about an identical request comes first. */
const NOTHING_TO_JOIN = sql`not exists (
  select from approvals other where (other.session_key, other.fingerprint) = (approvals.session_key, approvals.fingerprint)
    and (other.decision is null or other.decided_via = 'USER' and other.consumed_at is null and other.outcome is null
      and other.decided_at > ${RETRIES_SINCE}))`;

const TAKE = prepared<{ row: string; details: Uint8Array; timeoutMs: number }, Cover>("take_covered", (value) => {
  const ruling = { ...BY_COVER, decided_at: NOW, consumed_at: NOW, details: value("details") };
  const row = sql`${value("row")}::text::jsonb || jsonb_build_object('expires_at', ${fromNow(value("timeoutMs"))})`;
  return sql<Cover>`
    insert into approvals (${GIVEN}, ${sql.raw(Object.keys(ruling).join())})
    select ${GIVEN}, ${sql.join(Object.values(ruling))} from jsonb_populate_record(null::approvals, ${row}) approvals
    where ${OPEN} and ${COVERED} and ${NOTHING_TO_JOIN}
    returning id, decided_via, decided_by, grant_id`;
});

/** Undefined if it has written nothing: the request must then `enter`. Its waiter's name is its receipt. */
export async function takeCovered(store: Store, entry: Omit<Entry, "deadline">): Promise<Taken | undefined> {
  const { asked, tickets, waiter } = entry;
  const { payment } = asked;
  if ((await payment?.admit()) === false) return undefined;
  const row = rowFor(store.keyring, { ...entry, tickets: [...tickets, waiter] });
  const { details, deciders } = await shownFor(store.keyring, row.id, asked);
  const values = { row: JSON.stringify({ ...row, deciders }), details, timeoutMs: asked.timeoutSeconds * 1000 };
  async function write(db: Database): Promise<Taken | undefined> {
    const [cover] = (await TAKE(db, values)).rows;
    if (cover && payment?.pay() === false) throw new Unpaid();
    return cover && ({ ...row, ...cover, decision: "APPROVED" } as Taken);
  }
  const taken = await (payment ? unlessUnpaid(store.db.transaction().execute(write)) : write(store.db));
  if (taken) announceCovered(store, taken);
  return taken;
}

/** The kinds of request whose last one was covered. That says only which statement to try first. */
export class LatelyCovered {
  readonly #kinds = new LRUCache<string, true>({ max: 10_000 });

  has(entry: Asking): boolean {
    return this.#kinds.has(kindOf(entry));
  }

  note(entry: Asking, covered: boolean): void {
    // An answer about a host is not consumed by a request.
    if (covered && entry.asked.target.kind !== "Host") this.#kinds.set(kindOf(entry), true);
    else this.#kinds.delete(kindOf(entry));
  }
}

type Asking = Pick<Entry, "session" | "asked">;

function kindOf({ session, asked }: Asking): string {
  return `${session.key} ${formatTarget(asked.target)} ${asked.actions[0]?.id.slice(0, 200)}`;
}
