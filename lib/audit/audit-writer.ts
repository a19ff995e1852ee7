import { setTimeout as delay } from "node:timers/promises";
import { type RawBuilder, sql } from "kysely";
import { LRUCache } from "lru-cache";
import { startLoop } from "../async/loop.ts";
import { type Database, logDatabaseError, type Row } from "../store/database.ts";
import type { Store } from "../store/store.ts";
import type { EgressRecord } from "../store/tables/audit.ts";
import { AuditQueue, type Overflow } from "./queue.ts";
import { type Audit, DROPPED } from "./record.ts";
import { Repeats } from "./repeats.ts";
import { auditText, idMaker, MAX_TEXT } from "./rows.ts";

const FLUSH_MS = 500;
const BATCH_ROWS = 500;
const MAX_USES = 20_000;
/** The more sandboxes are busy, the less often their uses and repeats are written. Otherwise each request would cost a row more. */
const USE_MS = 5;
const LONGEST_USES_MS = 5000;

interface Drop {
  namespace?: string;
  sandbox?: string;
  reason: Overflow | "shutdown";
  count: number;
}

/** A package install is thousands of these, and they differ in nothing that a record holds. */
const isPlainVisit = ({ reason, injected, approval }: EgressRecord): boolean =>
  (reason === "spliced" || reason === "unowned") && !injected && !approval;

/** Writes records to the audit and usage tables in batches. While the database is down, they wait in memory. */
export class AuditWriter {
  /** How many records have not reached the table, and never will. */
  dropped = 0;
  readonly #store: Pick<Store, "db" | "log">;
  readonly #queue = new AuditQueue();
  /** Apart from the queue, so that a use counts even if its audit row is dropped. */
  readonly #uses = new LRUCache<string, Row<"usage">>({ max: MAX_USES });
  readonly #repeats = new Repeats();
  readonly #unreported = new Map<string, Drop>();
  readonly #nextId = idMaker();
  readonly #loop = startLoop(() => this.#flush(), { everyMs: FLUSH_MS });
  /** Requests come in bursts. It is in `#uses`, and not being written. */
  #lastUse?: Row<"usage">;
  #usesDue = 0;
  #failing = false;

  constructor(store: Pick<Store, "db" | "log">) {
    this.#store = store;
  }

  readonly audit: Audit = (record, namespace_uid, json) => {
    if (isPlainVisit(record)) return this.#visit(record, namespace_uid);
    const time = new Date();
    const { sandbox = "", user: user_name = "", host = "" } = record;
    for (const name of record.injected ?? [])
      this.#use({ namespace_uid, name, user_name, sandbox, host, used_at: time });
    this.#enqueue(this.#row(record, namespace_uid, time), json);
  };

  #use(use: Row<"usage">): void {
    const { namespace_uid, name, user_name, sandbox } = use;
    const last = this.#lastUse;
    if (
      last?.sandbox === sandbox &&
      last.name === name &&
      last.user_name === user_name &&
      last.namespace_uid === namespace_uid
    ) {
      last.host = use.host;
      last.used_at = use.used_at;
      return;
    }
    this.#lastUse = use;
    this.#uses.set(`${namespace_uid}\0${name}\0${auditText(user_name)}\0${auditText(sandbox)}`, use);
  }

  #row(record: EgressRecord, namespace_uid: string, time = new Date()): Row<"audit"> {
    return { id: this.#nextId(time), namespace_uid, time, record };
  }

  /** Says whether the row was taken. */
  #enqueue(row: Row<"audit">, json?: string): boolean {
    const overflow = this.#queue.add(row.namespace_uid, row.record, row.time.getTime(), rowAsJson(row, json));
    if (overflow) {
      this.#drop(row.record, overflow);
      this.#markGap(row, overflow);
    } else if (this.#queue.length === BATCH_ROWS && !this.#failing) this.#loop.wake();
    return !overflow;
  }

  #visit(record: EgressRecord, uid: string): void {
    const { sandbox, user, method, host, port, reason, status, detail, grant } = record;
    const key = `${uid}\0${sandbox}\0${user}\0${method}\0${host}\0${port}\0${reason}\0${status}\0${detail}\0${grant}`;
    if (this.#repeats.count(key, Date.now())) return;
    const row = this.#row({ ...record, count: 1 }, uid);
    if (this.#enqueue(row)) this.#repeats.open(key, row, true);
  }

  /** A reader of the table must learn that it is incomplete. This row passes the queue by, which is full. */
  #markGap({ namespace_uid: uid, time, record }: Row<"audit">, detail: Overflow): void {
    const { event, namespace, sandbox, user } = record;
    const key = `${uid}\0${sandbox}\0${user}\0${event}\0${detail}`;
    if (this.#repeats.count(key, time.getTime())) return;
    const gap = { event, namespace, sandbox, user, reason: DROPPED, detail, count: 1 };
    this.#repeats.open(key, this.#row(gap, uid, time), false);
  }

  /** Writes what is waiting, if the database takes it within `patienceMs`. */
  async close(patienceMs = 0): Promise<void> {
    const deadline = performance.now() + patienceMs;
    await this.#loop.stop();
    for (; ; await delay(FLUSH_MS)) {
      this.#usesDue = 0;
      await this.#flush();
      if (!this.#failing || performance.now() >= deadline) break;
    }
    for (const owner of this.#queue.owners()) this.#drop(owner, "shutdown");
    this.#queue.remove(this.#queue.length);
    this.#reportDrops();
  }

  /** Takes only what is waiting now, so that steady traffic still goes in batches. */
  async #flush(): Promise<void> {
    const { db, log } = this.#store;
    this.#reportDrops();
    try {
      if (performance.now() >= this.#usesDue) await this.#flushCounts();
      for (let left = this.#queue.length; left > 0; left -= BATCH_ROWS) {
        const count = Math.min(this.#queue.length, BATCH_ROWS);
        await insertRows(db, this.#queue.peek(count), sql`do nothing`);
        this.#queue.remove(count);
      }
      this.#failing = false;
    } catch (error) {
      if (!this.#failing) logDatabaseError(log, "audit", error as Error);
      this.#failing = true;
    }
  }

  async #flushCounts(): Promise<void> {
    const { db } = this.#store;
    const uses = [...this.#uses.entries()];
    this.#lastUse = undefined;
    if (uses.length > 0) await upsertUses(db, [...this.#uses.values()]);
    for (const [key, use] of uses) if (this.#uses.peek(key) === use) this.#uses.delete(key);
    const rewrite = (rows: Row<"audit">[]): Promise<void> =>
      insertRows(db, rows.map((row) => rowAsJson(row)).join(), sql`do update set record = excluded.record`);
    const written = uses.length + (await this.#repeats.flush(rewrite, Date.now()));
    this.#usesDue = performance.now() + Math.min(written * USE_MS, LONGEST_USES_MS);
  }

  #drop({ namespace, sandbox }: Pick<Drop, "namespace" | "sandbox">, reason: Drop["reason"]): void {
    const key = `${reason} ${namespace} ${sandbox}`;
    this.#unreported.set(key, { namespace, sandbox, reason, count: (this.#unreported.get(key)?.count ?? 0) + 1 });
    this.dropped++;
  }

  #reportDrops(): void {
    for (const drop of this.#unreported.values())
      this.#store.log.warn({ event: "audit_dropped", ...drop, total: this.dropped });
    this.#unreported.clear();
  }
}

function asJson(data: object): string {
  return JSON.stringify(data, (_, value) => (typeof value === "string" ? auditText(value) : value));
}

function hasLongText(record: EgressRecord): boolean {
  for (const name in record) {
    const value = record[name as keyof EgressRecord];
    if (typeof value === "string" && value.length > MAX_TEXT) return true;
  }
  return false;
}

/** Mending each string costs three times as much, and only a record with a long text or an escape can need it. */
function rowAsJson({ id, namespace_uid, time, record }: Row<"audit">, json = JSON.stringify(record)): string {
  const doubtful = json.includes("\\u") || (json.length > MAX_TEXT && hasLongText(record));
  return `["${id}",${JSON.stringify(namespace_uid)},${time.getTime()},${doubtful ? asJson(record) : json}]`;
}

/** Takes rows in JSON, with commas between them. */
async function insertRows(db: Database, rows: string, onConflict: RawBuilder<unknown>): Promise<void> {
  await sql`
    insert into audit (id, namespace_uid, time, record)
    select (item ->> 0)::uuid, item ->> 1, to_timestamp((item -> 2)::numeric / 1000), item -> 3
    from jsonb_array_elements(('[' || ${rows}::text || ']')::jsonb) item
    on conflict (id) ${onConflict}`.execute(db);
}

/** In the order of the key, so that two replicas cannot deadlock. */
async function upsertUses(db: Database, uses: Row<"usage">[]): Promise<void> {
  await sql`
    insert into usage select * from jsonb_populate_recordset(null::usage, ${asJson(uses)}::text::jsonb)
    order by namespace_uid, name, user_name, sandbox
    on conflict (namespace_uid, name, user_name, sandbox) do update set host = excluded.host, used_at = excluded.used_at
    where usage.used_at < excluded.used_at`.execute(db);
}
