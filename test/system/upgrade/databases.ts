import { execFileSync } from "node:child_process";
import { Kysely, PostgresDialect } from "kysely";
import pg from "pg";
import { afterAll, onTestFinished } from "vitest";
import { localBus } from "../../../lib/bus/local-bus.ts";
import { createLog } from "../../../lib/log.ts";
import { bindKey, Keyring } from "../../../lib/store/keyring.ts";
import { migrate } from "../../../lib/store/migrate.ts";
import { startPostgres } from "../../support/postgres.ts";

/** It protects nothing but the stored dumps. */
export const TEST_KEY = Buffer.alloc(32, "test key").toString("base64");

export const psql = (url, input) =>
  execFileSync("psql", ["-XAtq", "-vON_ERROR_STOP=1", url], { input, encoding: "utf8" });

export const dump = (url) => execFileSync("pg_dump", ["--no-owner", "--no-privileges", url], { encoding: "utf8" });

/** One server for a file's tests. The result makes a database there, empty or from SQL. */
export async function databases() {
  const postgres = await startPostgres();
  afterAll(postgres.stop);
  const admin = new pg.Pool({ connectionString: postgres.url }).on("error", () => {});
  let count = 0;
  return async (content?) => {
    const name = `test${count++}`;
    await admin.query(`create database ${name}`);
    const url = postgres.url.replace(/postgres$/, name);
    if (content) psql(url, content);
    const pool = new pg.Pool({ connectionString: url }).on("connect", (client) => client.on("error", () => {}));
    const db = new Kysely({ dialect: new PostgresDialect({ pool: pool.on("error", () => {}) }) });
    onTestFinished(() => db.destroy());
    const store = { db, bus: localBus(), keyring: new Keyring(TEST_KEY), log: createLog({ write: () => {} }) };
    async function start() {
      await migrate(db);
      await bindKey(db, store.keyring);
      return store;
    }
    return { url, db, start };
  };
}
