// A rotating refresh token works once, so the database's failures around a refresh must not cost the new one.
import { randomUUID } from "node:crypto";
import { beforeAll, expect, onTestFinished, test } from "vitest";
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
  return {
    ...{ relay, users, events, spent },
    refresh: () => users.refresh({ namespace: "team-a", owner, held, credential: held.credential, oauth, fetch }),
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
