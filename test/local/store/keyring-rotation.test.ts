import { sql } from "kysely";
import { afterAll, beforeEach, expect, test } from "vitest";
import { followKeys } from "../../../cli/roles/role.ts";
import { Mailboxes } from "../../../dataplane/protocols/mcp/mailboxes.ts";
import { Approvals } from "../../../lib/approvals/approvals.ts";
import { localBus } from "../../../lib/bus/local-bus.ts";
import { putCredential, readCredentials } from "../../../lib/credentials/stored-credentials.ts";
import { writeEntries } from "../../../lib/inject/stored-entries.ts";
import { secretData } from "../../../lib/kube/objects.ts";
import { createLog } from "../../../lib/log.ts";
import { beginConnect } from "../../../lib/oauth/connect.ts";
import { issue } from "../../../lib/sign-in/sign-ins.ts";
import { stepRotation } from "../../../lib/store/key-rotation.ts";
import { bindKey, generateKey, Keyring } from "../../../lib/store/keyring.ts";
import { openPglite } from "../../../lib/store/pglite.ts";
import { SEALED } from "../../../lib/store/reseal.ts";
import { action } from "../approvals/suite/world.ts";
import { startFakeApi } from "../kube/fake-api.ts";

const db = await openPglite();
afterAll(() => db.destroy());
const [OLD, NEW] = [generateKey(), generateKey()];
const BOTH = `${NEW},${OLD}`;
let events = [];

beforeEach(async () => {
  events = [];
  await sql`truncate key_holders, ${sql.join(Object.keys(SEALED).map(sql.table))} cascade`.execute(db);
});

async function startProcess(name, keys) {
  const log = createLog({ write: (line) => events.push(JSON.parse(line).event) });
  const store = { db, keyring: new Keyring(keys), bus: localBus(), log };
  await bindKey(db, store.keyring);
  const target = { kind: "ExternalApp", name: "shop" };
  return {
    store,
    keyring: store.keyring,
    step: () => stepRotation(store, name, new AbortController().signal),
    write: (user) => putCredential(store, { namespaceUid: "n", user, target }, { fields: { token: user } }),
    read: async (user) => (await readCredentials(store, "n", user)).get("ExternalApp/shop")?.credential.fields.token,
  };
}

async function steps(...processes) {
  for (let round = 0; round < 6; round++) for (const process of processes) await process.step();
}

test("every binary column of the schema is one that a rotation seals again", async () => {
  const { rows } = await sql`select table_name || '.' || column_name as name from information_schema.columns
    where table_schema = 'public' and data_type = 'bytea'`.execute(db);
  const known = Object.entries(SEALED).map(([table, [, column]]) => `${table}.${column}`);
  expect(rows.map(({ name }) => name).sort()).toEqual(known.sort());
});

test("at each step of a rotation every process reads what any wrote, and in the end the new key is enough", async () => {
  const [one, other] = [await startProcess("one", OLD), await startProcess("other", OLD)];
  const digest = one.keyring.digest("a grant's scope");
  const many = Array.from({ length: 520 }, (_, id) => ({
    id: `${id}`,
    namespace_uid: "n",
    client: one.keyring.seal(id, `oauth_clients/${id}`),
  }));
  await db.insertInto("oauth_clients").values(many).execute();
  await steps(one, other);
  one.keyring.load(BOTH);
  await steps(one, other);
  expect(events).toEqual([]);

  other.keyring.load(BOTH);
  const users = [];
  for (let round = 0; round < 6; round++) {
    for (const process of [one, other]) {
      await process.step();
      await process.write(users[users.push(`user${users.length}`) - 1]);
      expect([await one.read(users.at(-1)), await other.read(users.at(-1))]).toEqual([users.at(-1), users.at(-1)]);
    }
    if (round === 1) await expect(startProcess("early", NEW)).rejects.toThrow("until the log says key_rotated");
  }
  expect(events).toEqual(["key_rotating", "key_rotated"]);

  const fresh = await startProcess("fresh", NEW);
  expect(await Promise.all(users.map(fresh.read))).toEqual(users);
  const rows = await db.selectFrom("oauth_clients").selectAll().execute();
  expect(
    rows.filter(({ id, client }) => fresh.keyring.open(client, `oauth_clients/${id}`) === Number(id)),
  ).toHaveLength(520);
  expect(fresh.keyring.digest("a grant's scope")).toBe(digest);
  await expect(startProcess("stale", OLD)).rejects.toThrow("written under encryption key");
});

test("rows from each table's own writer move to the new key", async () => {
  const one = await startProcess("one", OLD);
  const { store } = one;
  const owner = { namespaceUid: "n", user: "ada", sandbox: "agent", target: { kind: "ExternalApp", name: "shop" } };
  const approvals = new Approvals(store);
  const request = { method: "POST", url: "https://api.shop.test/", headers: [] };
  const asked = {
    namespace: "n",
    sandboxUid: "s",
    actions: [action()],
    card: async () => ({}),
    calls: [],
    timeoutSeconds: 180,
  };
  const parked = approvals.ask(
    { ...owner, ...asked, request, wholeBody: Buffer.from("x") },
    new AbortController().signal,
  );
  await one.write("ada");
  await writeEntries(store, owner, new Map(), "replace");
  await issue(store, "link", { via: "token", token: "t" });
  await new Mailboxes(store).post("stream", "s", ["reply"]);
  await beginConnect(store, { owner, personal: {}, oauth: { authorizeUrl: "https://a.test" } }, { namespace: "n" });
  await expect.poll(() => db.selectFrom("approval_bodies").select("id").execute()).toHaveLength(1);
  approvals.close();
  await parked;

  one.keyring.load(BOTH);
  await steps(one);
  // The test above fills oauth_clients.
  for (const [table, [, column]] of Object.entries(SEALED).filter(([name]) => name !== "oauth_clients")) {
    const keys = sql`select distinct encode(substring(${sql.ref(column)} for 8), 'hex') as id from ${sql.table(table)}`;
    expect((await keys.execute(db)).rows, table).toEqual([{ id: new Keyring(NEW).id }]);
  }
});

test("a process that was cut off and has written under the old key reopens the rotation", async () => {
  const [one, absent] = [await startProcess("one", OLD), await startProcess("absent", OLD)];
  one.keyring.load(BOTH);
  await steps(one);
  await absent.write("ada");
  await expect(absent.step()).rejects.toThrow("was not given");
  await expect(startProcess("early", NEW)).rejects.toThrow("earlier encryption key");
  absent.keyring.load(NEW);
  await steps(one, absent);
  expect(await (await startProcess("fresh", NEW)).read("ada")).toBe("ada");
});

test("a damaged row is reported, and holds nothing up", async () => {
  const one = await startProcess("one", OLD);
  await Promise.all([one.write("ada"), one.write("grace")]);
  await sql`update user_credentials set credential = credential || '\\x00' where user_name = 'ada'`.execute(db);
  one.keyring.load(BOTH);
  await steps(one);
  expect(events).toEqual(expect.arrayContaining(["row_unreadable", "key_rotated"]));
  expect(await (await startProcess("fresh", NEW)).read("grace")).toBe("grace");
});

test("in a cluster, a change to the Secret begins a rotation without a restart", async () => {
  const api = await startFakeApi();
  const put = (key) =>
    api.put("secrets", { metadata: { namespace: "gate", name: "tidegate-key" }, data: secretData({ key }) });
  put(OLD);
  const kube = api.kube();
  const stop = await followKeys(kube, "gate", { db, keyring: (await startProcess("one", OLD)).keyring, log: kube.log });
  put(BOTH);
  await expect
    .poll(() => db.selectFrom("encryption_key").select("id").execute())
    .toEqual([{ id: new Keyring(NEW).id }]);
  await stop();
  expect(await db.selectFrom("key_holders").selectAll().execute()).toEqual([]);
});
