import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { sql } from "kysely";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { createLog } from "../../../lib/log.ts";
import { openPostgres } from "../../../lib/store/postgres.ts";
import { startPostgres } from "../../support/postgres.ts";
import { freePort, Part } from "../../support/rig/part.ts";

const log = createLog({ write() {} });
const postgres = await startPostgres();
afterAll(postgres.stop);

async function pgbouncer(settings) {
  const port = await freePort("127.0.0.1");
  const file = join(postgres.folder, `pgbouncer-${port}.ini`);
  const server = `postgres = host=127.0.0.1 port=${new URL(postgres.url).port} user=tidegate`;
  const listen = ["listen_addr = 127.0.0.1", `listen_port = ${port}`, "unix_socket_dir =", "auth_type = any"];
  writeFileSync(file, ["[databases]", server, "[pgbouncer]", ...listen, ...settings, ""].join("\n"));
  const part = new Part({
    id: "pgbouncer",
    // It refuses to run as root.
    command: ["/usr/sbin/pgbouncer", ...(process.getuid?.() === 0 ? ["-u", "postgres"] : []), file],
    log: `${file}.log`,
    ready: (output) => output().includes("process up"),
  });
  await part.start();
  onTestFinished(() => part.stop("SIGKILL"));
  return `postgres://tidegate@127.0.0.1:${port}/postgres`;
}

test.each([
  [["pool_mode = transaction"]],
  [["pool_mode = transaction", "server_round_robin = 1", "min_pool_size = 4"]],
  [["pool_mode = transaction", "server_round_robin = 1", "min_pool_size = 2", "default_pool_size = 2"]],
  [["pool_mode = transaction", "default_pool_size = 1"]],
  [["pool_mode = statement"]],
])("PgBouncer with %j is refused by name", async (settings) => {
  await expect(openPostgres(await pgbouncer(settings), log)).rejects.toThrow("set PgBouncer's pool_mode to session");
});

test("in session mode it migrates, and each connection has its settings", async () => {
  const db = await openPostgres(await pgbouncer(["pool_mode = session"]), log);
  const answers = await Promise.all([1, 2, 3].map(() => sql`show statement_timeout`.execute(db)));
  expect(answers.flatMap(({ rows }) => rows)).toEqual(Array(3).fill({ statement_timeout: "10s" }));
  await db.destroy();
});
