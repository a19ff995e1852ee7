// `tidegate adopt`. It works on the database itself, so no right in a tenant's namespace is enough to run it.
import { Kysely, PostgresDialect, sql } from "kysely";
import pg from "pg";
import { KubeClient } from "../../lib/kube/client.ts";
import { KEY_SECRET, keyringIn } from "../../lib/kube/key-secrets.ts";
import { listNamespaces } from "../../lib/kube/namespace-list.ts";
import { SECRETS, type Secret, secretValues } from "../../lib/kube/objects.ts";
import { reasonOf } from "../../lib/kube/retry.ts";
import { adopt, countRows, countSuperseded } from "../../lib/maintenance/adopt.ts";
import { connectionsTo } from "../../lib/store/connection/client.ts";
import type { Database, Tables } from "../../lib/store/database.ts";
import { bindKey, isKeyBound } from "../../lib/store/keyring.ts";
import { schemaState } from "../../lib/store/migrate.ts";
import { discardNamespace, type NamespaceList } from "../../lib/store/namespaces.ts";
import { PERMISSIONS } from "../../lib/store/void-permissions.ts";
import { printable } from "../../lib/terminal-text.ts";
import { plan, type Step, type Wish } from "./plan.ts";

export interface AdoptOptions extends Omit<Wish, "namespaces"> {
  namespace: string;
  databaseUrl: string;
  yes?: boolean;
  json?: boolean;
}

interface Item extends Step {
  /** What the old UID has, by table. */
  rows: Record<string, number>;
  superseded: Record<string, number>;
}

async function checkSchema(db: Database): Promise<void> {
  const { pending, ahead } = await schemaState(db).catch((error) => {
    throw new Error(`Cannot use the PostgreSQL database: ${reasonOf(error)}.`);
  });
  if (ahead) throw new Error("A later release has migrated this database, and only that knows all its rows. Use that.");
  if (pending.length > 0 || !(await isKeyBound(db)))
    throw new Error("This release's operator has not run on this database yet. Start it first.");
}

async function survey(db: Database, listed: NamespaceList, wish: Wish): Promise<Item[]> {
  const records = await db.selectFrom("namespaces").selectAll().orderBy("name").orderBy("uid").execute();
  const items: Item[] = [];
  for (const step of plan(records, listed, wish)) {
    const superseded = step.to ? await countSuperseded(db, step.from, step.to) : {};
    items.push({ ...step, rows: await countRows(db, step.from), superseded });
  }
  return items;
}

function describe({ action, namespace, from, to, reason, rows, superseded }: Item): string[] {
  const list = (label: string, counts: [string, number][]): string[] =>
    counts.length > 0 ? [`  ${label}: ${counts.map(([table, count]) => `${count} ${table}`).join(", ")}`] : [];
  const ends = ([table]: [string, number]): boolean => action === "adopt" && PERMISSIONS.some((any) => any === table);
  return [
    `${action} ${printable(namespace) || "(name unknown)"}: ${from}${to ? ` -> ${to}` : ""}${reason ? `: ${reason}` : ""}`,
    ...list(
      "rows",
      Object.entries(rows).filter((entry) => !ends(entry)),
    ),
    ...list("dropped, since the namespace has its own or has erased them", Object.entries(superseded)),
    ...list("ended", Object.entries(rows).filter(ends)),
  ];
}

export async function runAdopt(namespaces: string[], options: AdoptOptions): Promise<void> {
  const { namespace, yes = false } = options;
  const connections = connectionsTo(options.databaseUrl);
  const client = new KubeClient();
  const listed = await listNamespaces(client, namespace);
  const secret = await client.get<Secret>(SECRETS, { namespace, name: KEY_SECRET });
  if (!secret) throw new Error(`There is no Secret ${namespace}/${KEY_SECRET}. Restore it first.`);
  const keyring = keyringIn(secretValues(secret));

  // Unlike the roles' pool, this migrates nothing, and lets a statement take as long as a large audit table needs.
  const pool = new pg.Pool(connections);
  pool.on("connect", (connection) => connection.on("error", () => {})).on("error", () => {});
  const db = new Kysely<Tables>({ dialect: new PostgresDialect({ pool }) });
  try {
    await checkSchema(db);
    await bindKey(db, keyring);
    const items = await survey(db, listed, { ...options, namespaces });
    const due = items.filter(({ action }) => action !== "leave");
    const [left] = items.filter((item) => !due.some(({ namespace }) => namespace === item.namespace));
    if (yes && left && namespaces.length > 0)
      throw new Error(`Nothing was changed. ${left.namespace} (${left.from}): ${left.reason}.`);
    if (yes) {
      await db.transaction().execute(async (db) => {
        // If this process is cut off, its locks must not keep every tenant from storing credentials.
        await sql`set local idle_in_transaction_session_timeout = '30s'`.execute(db);
        const { installation } = listed;
        const adoptions = due.flatMap(({ from, to: uid, namespace: name }) =>
          uid ? [{ from, to: { uid, name, installation } }] : [],
        );
        await adopt(db, keyring, adoptions);
        for (const { from, action } of due) if (action === "discard") await discardNamespace(db, from);
      });
    }
    const last = due.length === 0 ? "Nothing to adopt." : yes ? "Done." : "Nothing was changed. Add --yes to do this.";
    const text = options.json ? JSON.stringify({ applied: yes, items }) : [...items.flatMap(describe), last].join("\n");
    process.stdout.write(`${text}\n`);
  } finally {
    await db.destroy();
  }
}
