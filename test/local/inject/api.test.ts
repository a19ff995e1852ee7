import { sql } from "kysely";
import { expect, onTestFinished, test } from "vitest";
import { EntryCache } from "../../../lib/inject/entry-cache.ts";
import { ownerKey, pruneEntries, writeEntries } from "../../../lib/inject/stored-entries.ts";
import { joinReplicas } from "../../../lib/replicas/join.ts";
import { SandboxIndex } from "../../../lib/sandbox/sandbox-index.ts";
import { sandbox } from "../../support/gate.ts";
import { pgliteBackend } from "../approvals/suite/pglite.ts";
import { KEY, startPlatform, VALUE } from "./platform.ts";

const backend = pgliteBackend();
const { value: _, ...SHOWN } = KEY;
const many = (count, entry) => Object.fromEntries(Array.from({ length: count }, (_, index) => [`e${index}`, entry]));

test("PUT replaces, PATCH merges, null and DELETE delete, and each needs its own verb", async () => {
  const { api, put, patch, shown, asked } = await startPlatform(backend());
  expect(await put({ one: KEY, two: { ...KEY, hosts: ["A.Test.:8443", "*.b.test"] } })).toEqual({
    status: 200,
    body: { one: SHOWN, two: { ...SHOWN, hosts: ["a.test:8443", "*.b.test"] } },
  });
  expect(Object.keys((await patch({ one: null, never: null, three: KEY })).body)).toEqual(["three", "two"]);
  await put({ four: KEY });
  expect(await shown()).toEqual({ four: SHOWN });
  expect((await api("DELETE", "sandboxes/agent/inject")).status).toBe(204);
  expect(await shown()).toEqual({});
  expect(new Set(asked.map(({ verb, resource }) => `${verb} ${resource}`))).toEqual(
    new Set(["update", "patch", "get", "delete"].map((verb) => `${verb} sandboxes/inject`)),
  );
});

test("a bad entry is named with its fault, quotes no value, and changes nothing", async () => {
  const allow = [
    { host: "*.test", ports: [443] },
    { host: "pinned.test", intercept: "Never" },
  ];
  const { put, patch, shown } = await startPlatform(backend(), { allow, deny: ["paste.test"] });
  await put({ kept: KEY });
  for (const [fields, fault] of [
    [{ value: undefined }, "value is required"],
    [{ value: "" }, "1 to 8192 bytes"],
    [{ value: "é".repeat(4097) }, "1 to 8192 bytes"],
    [{ value: `${VALUE}\r\nHost: b.test` }, "no line break"],
    [{ query: "key" }, "exactly one of header and query"],
    [{ header: undefined }, "exactly one of header and query"],
    [{ header: undefined, query: "key", placeholder: undefined }, "query needs a placeholder"],
    [{ body: true, placeholder: undefined }, "body needs a placeholder"],
    [{ header: "Host" }, "routes or frames"],
    [{ header: `Authorization: ${VALUE}` }, "name of a header"],
    [{ placeholder: VALUE }, "must not hold the value"],
    [{ host: "a.test" }, '"host" is not one of the fields'],
    [{ hosts: [] }, "1 to 8 hosts"],
    [{ hosts: Array(9).fill("a.test") }, "1 to 8 hosts"],
    [{ hosts: ["*"] }, "hosts[0] must be a host"],
    [{ hosts: ["a.test", "https://a.test/"] }, "hosts[1] must be a host"],
    [{ hosts: ["a.test:65536"] }, "hosts[0] must be a host"],
    [{ hosts: ["a.test:444"] }, "does not allow that port"],
    [{ hosts: ["a.example"] }, "no rule or internal entry"],
    [{ hosts: ["pinned.test"] }, "intercept: Never"],
    [{ hosts: ["paste.test"] }, "denies it"],
  ]) {
    const { status, body } = await patch({ kept: null, bad: { ...KEY, ...fields } });
    expect([status, body.message]).toEqual([400, expect.stringContaining(fault)]);
    expect(body.message).toMatch(/^Entry bad: /);
    expect(body.message).not.toContain(VALUE);
  }
  for (const body of [undefined, [], { "a b": KEY }, { bad: VALUE }]) expect((await put(body)).status).toBe(400);
  expect(await shown()).toEqual({ kept: SHOWN });
});

test("64 entries at their largest fit, and a 65th does not", async () => {
  const { put, patch, shown } = await startPlatform(backend());
  const largest = { ...KEY, value: "v".repeat(8192), hosts: Array(8).fill("a.test") };
  expect((await put(many(64, largest))).status).toBe(200);
  expect(await patch({ more: KEY })).toMatchObject({ status: 400, body: { message: expect.stringContaining("65") } });
  expect((await patch({ more: KEY, e0: null })).status).toBe(200);
  expect(Object.keys(await shown())).toHaveLength(64);
});

test("entries follow the sandbox's id and user, and no other pod or tenant", async () => {
  const { gate, api, put, shown, keySeen } = await startPlatform(backend());
  await put({ key: KEY });
  const replace = (fields) => {
    for (const { uid } of gate.sandboxes.all()) gate.sandboxes.remove(uid);
    gate.sandboxes.put(sandbox(fields));
  };
  for (const fields of [{ user: "grace@example.com" }, { user: undefined }]) {
    replace(fields);
    expect([await keySeen(), await shown()]).toEqual(["@KEY@", {}]);
  }
  replace({ namespace: "team-b" });
  expect(await keySeen()).toBe("@KEY@");
  expect((await put({})).status).toBe(404);
  replace({});
  expect(await keySeen()).toBe(VALUE);
  expect((await api("GET", "sandboxes/agent/inject", undefined, "team-b")).status).toBe(404);

  gate.sandboxes.put(sandbox({ user: "grace@example.com", addresses: ["127.0.0.3"] }));
  expect(await put({})).toMatchObject({ status: 409, body: { error: "ambiguous_sandbox" } });
});

test("a row that is copied to another owner does not open, and harms no other", async () => {
  const { gate, store, put } = await startPlatform(backend());
  await put({ key: KEY });
  const owner = { namespaceUid: gate.uidOf(), sandbox: "agent", user: "ada@example.com" };
  const thief = { ...owner, sandbox: "thief" };
  const row = await store.db
    .selectFrom("inject_entries")
    .selectAll()
    .where("owner", "=", ownerKey(owner))
    .executeTakeFirst();
  await store.db
    .insertInto("inject_entries")
    .values({ ...row, owner: ownerKey(thief) })
    .execute();
  onTestFinished(async () => void (await store.db.deleteFrom("inject_entries").execute()));
  const cache = new EntryCache(store);
  await cache.catchUp();
  expect([cache.entriesOf(owner).length, cache.entriesOf(thief)]).toEqual([1, []]);
  expect(gate.lines.filter(({ event }) => event === "entries_unreadable")).toHaveLength(1);
});

test("a claimed pod's user is told, and a write confirmed, only once every replica knows the claim", async () => {
  const { gate, store, api, put } = await startPlatform(backend());
  const behind = new SandboxIndex();
  behind.put({ ...gate.sandbox, user: undefined });
  onTestFinished((await joinReplicas(store, "two", behind)).leave);
  const [read, written] = await Promise.all([api("GET", "sandboxes/agent"), put({ key: KEY })]);
  expect([read, written.status]).toEqual([{ status: 202, body: { id: "agent" } }, 202]);

  const reading = api("GET", "sandboxes/agent");
  behind.put(gate.sandbox);
  expect(await reading).toEqual({ status: 200, body: { id: "agent", user: "ada@example.com" } });
  expect((await api("GET", "sandboxes/nobody")).status).toBe(404);
});

test("writes at the same time all count, and a cache reads past its page", async () => {
  const { gate, store, patch, shown } = await startPlatform(backend());
  await Promise.all(Object.keys(many(10)).map((name) => patch({ [name]: KEY })));
  expect(await shown()).toEqual(many(10, SHOWN));

  const owners = Object.keys(many(201)).map((id) => ({ namespaceUid: gate.uidOf(), sandbox: id }));
  for (const owner of owners) await writeEntries(store, owner, new Map([["key", { name: "key" }]]), "replace");
  const cache = new EntryCache(store);
  await cache.catchUp();
  expect(owners.flatMap(cache.entriesOf)).toHaveLength(201);
});

test("entries are pruned a week after their sandbox was last there, also from memory", async () => {
  const { gate, store, member, put, shown } = await startPlatform(backend());
  await put({ key: KEY });
  const owner = { namespaceUid: gate.uidOf(), sandbox: "agent", user: "ada@example.com" };
  async function prune(days, present) {
    await sql`update inject_entries set missing_since = missing_since - ${days}::int * interval '1 day'`.execute(
      store.db,
    );
    await pruneEntries(store, present);
    return Object.keys(await shown()).length;
  }
  const left = [
    await prune(0, []),
    await prune(8, [owner]),
    await prune(8, []),
    await prune(6, []),
    await prune(2, []),
  ];
  expect(left).toEqual([1, 1, 1, 1, 0]);
  await expect.poll(() => member.entriesOf(owner)).toEqual([]);
});
