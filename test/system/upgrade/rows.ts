// A namespace's rows in every table, from the product's own writers wherever one can be called alone.
import { randomUUID } from "node:crypto";
import { sql } from "kysely";
import { expect } from "vitest";
import { Mailboxes } from "../../../dataplane/protocols/mcp/mailboxes.ts";
import { readBody } from "../../../lib/approvals/bodies.ts";
import { decide } from "../../../lib/approvals/decide.ts";
import { enter } from "../../../lib/approvals/enter.ts";
import { listApprovals } from "../../../lib/approvals/read.ts";
import { putSession, sessionOf } from "../../../lib/approvals/sessions.ts";
import { renewLease } from "../../../lib/approvals/waiters.ts";
import { listAudit, listUsage } from "../../../lib/audit/read.ts";
import { putCredential, readCredentials } from "../../../lib/credentials/stored-credentials.ts";
import { addTallies, readTallies, TallySheet } from "../../../lib/history/tallies.ts";
import { readEntries, writeEntries } from "../../../lib/inject/stored-entries.ts";
import { storedCounts } from "../../../lib/leases/stored-counts.ts";
import { fillOutbox } from "../../../lib/notify/outbox.ts";
import { chooseClient } from "../../../lib/oauth/client.ts";
import { beginConnect } from "../../../lib/oauth/connect.ts";
import { issue } from "../../../lib/sign-in/sign-ins.ts";
import { stepRotation } from "../../../lib/store/key-rotation.ts";
import { recordNamespace } from "../../../lib/store/namespaces.ts";
import { recordReplica } from "../../../lib/store/replicas.ts";
import { action } from "../../local/approvals/suite/world.ts";

export const SHOP = { kind: "ExternalApp", name: "shop" };

const NO_ID = "0".repeat(32);

export const connect = (store, namespaceUid, user, token) =>
  putCredential(store, { namespaceUid, user, target: SHOP }, { fields: { token }, destinations: ["api.shop.test"] });

export const tokenOf = async (store, uid, user) =>
  (await readCredentials(store, uid, user)).get("ExternalApp/shop")?.credential.fields.token;

/** The first call pins the issuer, and a later one rejects any other. */
const discover = (store, namespaceUid, issuer) =>
  chooseClient({ store, namespaceUid }, { resource: "https://mcp.test", client: { id: "c" } }, { server: { issuer } });

export async function fill(store, uid, name = "team-a") {
  const { db } = store;
  const who = { namespaceUid: uid, user: "ada", sandbox: "agent", sandboxUid: randomUUID(), target: SHOP };
  await recordNamespace(db, uid, name, "first-cluster");
  await connect(store, uid, "ada", "token-of-ada");
  const entry = { name: "CI", value: "token-of-ci", hosts: [{ host: "ci.test" }], header: "Authorization" };
  await writeEntries(store, who, new Map([["CI", entry]]), "replace");
  await putSession(db, uid, { id: "run", user: "ada", preApproved: [{ ...SHOP, name: "crm" }], expiresAt: null });

  const session = await sessionOf(store, { ...who, sessionTag: "run" });
  const request = { method: "POST", url: "https://api.shop.test/", headers: [] };
  function ask(id, more = {}) {
    const question = { ...who, namespace: name, actions: [action({ id })], request, fingerprint: id, ...more };
    const entry = { session, deadline: new Date(Date.now() + 600_000), tickets: [], waiter: "lease/waiter" };
    return enter(store, { ...entry, asked: { ...question, card: async () => ({ sections: [] }) } });
  }
  await renewLease(db, "lease");
  const approved = await ask("approved");
  await decide(store, {
    namespaceUid: uid,
    id: approved,
    decider: { name: "ada", groups: [] },
    choice: "session-grant",
  });
  await ask("pending", { wholeBody: Buffer.from("the whole body") });
  await fillOutbox(db, () => [{ id: `${uid}/slack/team`, kind: "slack", tenant: { uid } }]);

  await issue(store, "link", { via: "link", name: "ada", namespace: name, namespaceUid: uid });
  await new Mailboxes(store).post("stream", who.sandboxUid, ["reply"]);
  const oauth = { authorizeUrl: "https://a.test", tokenUrl: "https://a.test/token" };
  await beginConnect(store, { owner: who, personal: {}, oauth }, { namespace: name, origin: "https://console.test" });
  await discover(store, uid, "https://issuer.test");
  await addTallies(db, [{ ...new TallySheet().row(uid, "ExternalApp/shop", "refund", new Date()), denied: 3 }]);
  const count = { buckets: [[4e12, 3]], leases: {}, marks: [] };
  await storedCounts(() => store).write([{ id: { tenant: uid, key: "refunds" }, count, expires: 4e12 }]);
  await recordReplica(db, "dataplane-0", { [name]: "digest" });
  await stepRotation(store, "process", new AbortController().signal);
  const record = JSON.stringify({ event: "egress_allow", user: "ada", host: "api.shop.test" });
  for (const insert of [
    sql`audit (id, namespace_uid, time, record) values (${randomUUID()}, ${uid}, now(), ${record})`,
    sql`audit_summaries values (${uid}, ${NO_ID}, ${NO_ID}, '[]', '[]') on conflict do nothing`,
    sql`usage values (${uid}, 'app:shop', 'ada', 'agent', 'api.shop.test', now())`,
    sql`stops (id, namespace_uid, namespace, kind, names, via, platform, revision)
      values (${randomUUID()}, ${uid}, ${name}, 'user', '{mallory}', 'api', false, 0)`,
    sql`witnesses values (${randomUUID()}, 1)`,
    sql`seeded_apps values (${uid}, 'github')`,
    sql`sightings (id, pod_uids, identity) values (${randomUUID()}, '{pod}', 'identity')`,
    sql`mcp_tools values (${uid}, 'server', '{"firstUntil":0,"tools":[["find",{"accepted":["1"]}]]}', '{"1":"{}"}', 1)`,
    sql`mcp_continuations (key, questions, approval_id, expires_at) values ('key', '{q}', ${approved}, now())`,
  ])
    await sql`insert into ${insert}`.execute(db);
}

/** What `fill` has written and is meant to last, through the product's own readers. */
export async function expectLasting(store, uid) {
  const { db, keyring } = store;
  expect(await tokenOf(store, uid, "ada")).toBe("token-of-ada");
  const entries = await readEntries(store, { namespaceUid: uid, sandbox: "agent", user: "ada" });
  expect(entries).toMatchObject([{ name: "CI", value: "token-of-ci" }]);
  const { items } = await listApprovals(store, uid, { limit: 9 });
  expect(items.map(({ actions }) => actions[0].id)).toEqual(["pending", "approved"]);
  expect(`${await readBody(db, keyring, items[0].id, 14)}`).toBe("the whole body");
  expect((await listAudit(db, uid, { limit: 9 })).items).toMatchObject([{ user: "ada" }]);
  expect((await listUsage(db, uid, { limit: 9 })).items).toMatchObject([{ name: "app:shop" }]);
  expect(await readTallies(db, uid)).toMatchObject([{ name: "refund", denied: 3 }]);
  await expect(discover(store, uid, "https://other.test")).rejects.toThrow("another authorization server");
}

/** Every row of every table. */
export async function snapshot(db) {
  const { rows } = await sql`select tablename from pg_tables where schemaname = 'public' order by 1`.execute(db);
  const tables = {};
  for (const { tablename } of rows) {
    const all = await sql`select to_jsonb(t) as row from ${sql.table(tablename)} t order by t::text`.execute(db);
    tables[tablename] = all.rows.map(({ row }) => row);
  }
  return tables;
}
