import { sql } from "kysely";
import type { Tables } from "./database.ts";
import { ID_BYTES } from "./keyring.ts";
import type { Store } from "./store.ts";

const PAGE_ROWS = 500;

type Binary<Table> = { [C in keyof Table]-?: NonNullable<Table[C]> extends Uint8Array ? C : never }[keyof Table];
type Sealed = {
  [T in keyof Tables as [Binary<Tables[T]>] extends [never] ? never : T]: [key: keyof Tables[T], Binary<Tables[T]>];
};

/** Each table's primary key and sealed column, and the column in its row's name "TABLE/VALUE" if that is not the key. */
export const SEALED: Sealed & Record<string, [key: string, column: string, namedBy?: string]> = {
  encryption_key: ["only_row", "digest_key"],
  approvals: ["id", "details"],
  approval_bodies: ["id", "content"],
  sign_ins: ["digest", "identity"],
  inject_entries: ["owner", "entries"],
  user_credentials: ["owner", "credential"],
  oauth_attempts: ["id", "attempt"],
  oauth_clients: ["id", "client"],
  mcp_replies: ["id", "replies", "stream"],
};

/** Seals under the current key whatever is under another, and counts it. A row that changes meanwhile is left alone. */
export async function reseal({ db, keyring, log }: Store, signal: AbortSignal): Promise<number> {
  const current = Buffer.from(keyring.id, "hex");
  let found = 0;
  for (const [name, [keyName, columnName, namedBy = keyName]] of Object.entries(SEALED)) {
    const [table, key, column] = [sql.table(name), sql.ref(keyName), sql.ref(columnName)];
    let rest = sql`true`;
    for (let more = true; more; ) {
      signal.throwIfAborted();
      const { rows } = await sql<{ id: unknown; row: string; old: Uint8Array | null }>`
        select ${key} as id, ${name}::text || '/' || ${sql.ref(namedBy)}::text as row,
          case when substring(${column} from 1 for ${sql.lit(ID_BYTES)}) <> ${current} then ${column} end as old
        from ${table} where ${rest} order by ${key} limit ${PAGE_ROWS}`.execute(db);
      for (const { id, row, old } of rows) {
        rest = sql`${key} > ${id}`;
        if (!old) continue;
        let sealed: Buffer;
        try {
          sealed = keyring.seal(keyring.open(old, row), row);
        } catch (error) {
          // No key opens it, so keeping the old one would not save it.
          log.error({ event: "row_unreadable", reason: (error as Error).message });
          continue;
        }
        await sql`update ${table} set ${column} = ${sealed} where ${key} = ${id} and ${column} = ${old}`.execute(db);
        found++;
      }
      more = rows.length === PAGE_ROWS;
    }
  }
  return found;
}
