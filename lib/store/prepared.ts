// Statements that requests wait for. To build and plan one costs several times as much as to run it.
import type { CompiledQuery, QueryResult, RawBuilder } from "kysely";
import { sql } from "kysely";
import type pg from "pg";
import { memoize } from "../memoize.ts";
import type { Database } from "./database.ts";

const MARK = "-- prepared as ";
/** A plan that was made while a table was small reads all of it, and PostgreSQL keeps the plan as the table grows. */
const USES_OF_A_PLAN = 250;

class Slot {
  readonly key: string;

  constructor(key: string) {
    this.key = key;
  }
}

export type Prepared<Values, Row> = (db: Database, values: Values) => Promise<QueryResult<Row>>;

/**
 * A statement that is built once, and that each connection to PostgreSQL keeps under `name`. It must name the columns
 * that it returns, since a migration may add others while it is kept.
 */
export function prepared<Values, Row = unknown>(
  name: string,
  build: (
    value: <Key extends keyof Values & string>(key: Key) => RawBuilder<Values[Key]>,
    db: Database,
  ) => { compile(db: Database): CompiledQuery<Row> },
): Prepared<Values, Row> {
  const compiledFor = memoize((db: Database) => {
    const query = build((key) => sql`${new Slot(key)}`, db).compile(db);
    return { ...query, sql: `${MARK}${name}\n${query.sql}` };
  });
  return async (db, values) => {
    const query = compiledFor(db);
    const parameters = query.parameters.map((any) => (any instanceof Slot ? values[any.key as keyof Values] : any));
    return db.executeQuery<Row>({ ...query, parameters });
  };
}

const usesOf = memoize((_: pg.ClientBase) => ({ count: 0 }));

/** Runs any statement, and keeps those of `prepared`. */
export async function send(client: pg.ClientBase, text: string, values: unknown[]): Promise<pg.QueryResult> {
  if (!text.startsWith(MARK)) return client.query(text, values);
  if (++usesOf(client).count % USES_OF_A_PLAN === 0) await client.query("discard plans");
  return client.query({ name: text.slice(MARK.length, text.indexOf("\n")), text, values });
}
