// A rotating refresh token works once, so the database's failures around a refresh must not cost the new one.
import { randomUUID } from "node:crypto";
import { sql } from "kysely";
import pg from "pg";
import { beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { localBus } from "../../../lib/bus/local-bus.ts";
import { putCredential, readCredentials } from "../../../lib/credentials/stored-credentials.ts";
import { createLog } from "../../../lib/log.ts";
import { UserTokens } from "../../../lib/oauth/refresh.ts";
import { generateKey, Keyring } from "../../../lib/store/keyring.ts";
import { openPostgres } from "../../../lib/store/postgres.ts";
import { startPostgres } from "../../support/postgres.ts";
import { startRelay } from "../../support/rig/relay.ts";

const keyring = new Keyring(generateKey());
let postgres: Awaited<ReturnType<typeof startPostgres>>;

beforeAll(async () => {
  postgres = await startPostgres();
  return postgres.stop;
});

/** A replica behind a relay, and a user whose token has expired. `meanwhile` runs before the provider answers. */
async function setUp(meanwhile = () => {}) {
  const events = [];
  const log = createLog({ write: (line) => void events.push(JSON.parse(line).event) });
  const relay = await startRelay(postgres.url);
  const open = async ({ url }) => ({ db: await openPostgres(url, log), keyring, bus: localBus(), log });
  const [store, direct] = await Promise.all([relay, postgres].map(open));
  const users = new UserTokens(store);
  onTestFinished(() => users.close().then(() => Promise.all([store.db.destroy(), direct.db.destroy(), relay.close()])));

  const owner = { namespaceUid: randomUUID(), user: "ada", target: { kind: "ExternalApp", name: "shop" } };
  const grant = { issuedAt: 0, dueAt: 0, expiresAt: 0, refreshToken: "old", scopes: null, issuedTo: "" };
  await putCredential(direct, owner, { fields: {}, destinations: [], grant });
  await users.cache.catchUp();
  const spent = [];
  async function fetch(_url, { body }) {
    spent.push(body.get("refresh_token"));
    await meanwhile(relay);
    return Response.json({ access_token: "access", refresh_token: "new", expires_in: 3600 });
  }
  const held = users.cache.get(owner);
  const oauth = { tokenUrl: "https://auth.shop.test/token" };
  const renewal = (held) => ({ namespace: "team-a", owner, held, credential: held.credential, oauth, fetch });
  const row = direct.db.updateTable("user_credentials").where("namespace_uid", "=", owner.namespaceUid);
  return {
    ...{ relay, users, events, spent },
    refresh: () => users.refresh(renewal(held)),
    /** On a second replica. The clock stands still, but for the time that `tick` gives each of its polls. */
    async refreshElsewhere(tick) {
      const other = new UserTokens(direct);
      await other.cache.catchUp();
      vi.useFakeTimers({ toFake: ["performance"] });
      onTestFinished(() => void vi.useRealTimers());
      const take = other.cache.take.bind(other.cache);
      other.cache.take = (found) => void vi.advanceTimersByTime(tick(found)) || take(found);
      return other.refresh(renewal(other.cache.get(owner)));
    },
    /** What an outage of a minute leaves. */
    expireLease: (more) => row.set({ lease_until: sql`now() - interval '30 s'`, ...more }).execute(),
    leases: () => direct.db.selectFrom("user_credentials").select("lease").where("lease", "is not", null).execute(),
    stored: async () =>
      (await readCredentials(direct, owner.namespaceUid, "ada")).get("ExternalApp/shop").credential.grant.refreshToken,
  };
}

test("one message to the database saves the new token, whatever becomes of the replica after it", async () => {
  const { refresh, stored } = await setUp((relay) => void relay.loseAnswerTo(/./).then(relay.blackHole));
  expect(await refresh()).toBeUndefined();
  expect(await stored()).toBe("new");
});

test("a lease whose answer was lost is handed back", async () => {
  const { relay, refresh, stored, spent, leases } = await setUp();
  void relay.loseAnswerTo(/set "lease"/);
  expect(await refresh()).toMatchObject({ ended: false });
  expect(await leases()).toEqual([]);
  expect(await refresh()).toBeUndefined();
  expect([await stored(), spent]).toEqual(["new", ["old"]]);
});

test("a replica that is told to stop waits for the database to take its token", async () => {
  const { relay, users, refresh, stored, events } = await setUp(({ blackHole }) => blackHole());
  expect(await refresh()).toBeUndefined();
  const closing = users.close(120_000);
  expect([await stored(), events.includes("token_unsaved")]).toEqual(["old", true]);
  relay.heal();
  await closing;
  expect([await stored(), events.includes("token_lost")]).toEqual(["new", false]);
});

test("a replica that is slow to save its token after an outage keeps its lease", async () => {
  const { users, refresh, refreshElsewhere, expireLease, stored, spent, events } = await setUp();
  const writer = new pg.Client(postgres.url);
  await writer.connect();
  onTestFinished(() => writer.end());
  await writer.query("begin; select from revision for update");
  const refreshed = refresh();
  const cancel = "select pg_cancel_backend(pid) from pg_locks where not granted";
  await expect.poll(() => writer.query(cancel).then(() => events)).toContain("token_unsaved");
  expect(await refreshed).toBeUndefined();

  await expireLease();
  const failure = await refreshElsewhere(({ lease_until }) => (lease_until > new Date() ? 1000 : 0));
  expect([failure?.why, spent]).toEqual(["another replica's refresh has not finished", ["old"]]);
  await writer.query("commit");
  await users.close(120_000);
  expect(await stored()).toBe("new");
});

test("the lease of a replica that died is taken over, once the database has answered for a whole term", async () => {
  const { refreshElsewhere, expireLease, stored, spent } = await setUp();
  await expireLease({ lease: "dead" });
  let polls = 0;
  // One poll that stalls for a minute proves nothing about the holder.
  const tick = () => (spent.length > 0 ? 0 : polls++ === 0 ? 60_000 : 1000);
  expect(await refreshElsewhere(tick)).toBeUndefined();
  expect([await stored(), spent, polls]).toEqual(["new", ["old"], 30]);
});
