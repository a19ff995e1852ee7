import { describe, expect, onTestFinished, test, vi } from "vitest";
import { send } from "../../support/client.ts";
import { holdAnswer, json } from "./provider.ts";
import { ORDER, oauthShop, refusal, startWorld } from "./world.ts";

describe("refreshing", () => {
  /** Connected, with a token that has this many seconds left. */
  async function connected(expiresIn) {
    const world = await startWorld(oauthShop(), { provider: { expiresIn } });
    const first = await world.connect();
    world.provider.expiresIn = 3600;
    return Object.assign(world, { first });
  }

  test("it happens 120 seconds ahead, once for all replicas, and only when a request needs it", async () => {
    const early = await connected(600);
    await early.get();
    expect(early.provider.refreshes()).toEqual([]);

    const world = await connected(-1);
    const gates = [world.gate, await world.addReplica()];
    expect(world.provider.refreshes()).toEqual([]);
    await Promise.all(gates.flatMap((gate) => [1, 2, 3].map(() => send(gate, ORDER))));
    expect(world.provider.refreshes()).toHaveLength(1);
    const sent = world.provider.apiCalls.map(({ headers }) => headers.authorization);
    expect(sent).toEqual(Array(6).fill(`Bearer ${world.provider.latest.access_token}`));
  });

  test("the token from before it, which is still good, is removed from later answers", async () => {
    const world = await connected(600);
    const { access_token } = world.first;
    await world.get();
    onTestFinished(() => void vi.useRealTimers());
    vi.setSystemTime(Date.now() + 500_000);
    world.provider.routes["api.shop.test/log"] = (response) => response.end(access_token);
    expect((await world.get("https://api.shop.test/log")).text).toBe("*".repeat(access_token.length));
    expect(world.provider.refreshes()).toHaveLength(1);
  });

  test("what an answer leaves out is kept", async () => {
    const world = await startWorld(oauthShop(), {
      provider: { expiresIn: -1, shape: (all) => ({ ...all, scope: "a b" }) },
    });
    const { refresh_token } = await world.connect();
    world.provider.shape = ({ access_token, expires_in }) => ({ access_token, expires_in });
    for (const _ of [1, 2]) {
      world.provider.refreshTokens.add(refresh_token);
      expect((await world.get()).status).toBe(200);
    }
    expect(world.provider.refreshes().map(({ parameters }) => parameters.refresh_token)).toEqual([
      refresh_token,
      refresh_token,
    ]);
    expect((await world.view()).grantedScopes).toEqual(["a", "b"]);
  });

  test.each([{ expires_in: "soon" }, { access_token: "a b" }, { access_token: null }])(
    "a rotated refresh token is kept from an answer with %j",
    async (flaw) => {
      const world = await connected(-1);
      world.provider.shape = (tokens) => ({ ...tokens, ...flaw });
      expect((await world.get()).error).toBe("credential_error");
      world.provider.shape = (tokens) => tokens;
      expect((await world.get()).status).toBe(200);
      expect(world.provider.lastAuthorization()).toBe(`Bearer ${world.provider.latest.access_token}`);
    },
  );

  test("a revoked grant refuses the request and then reads as disconnected", async () => {
    const world = await connected(60);
    world.provider.refreshTokens.clear();
    expect((await world.get()).json()).toMatchObject({
      error: "credential_error",
      message: expect.stringContaining("has ended"),
    });
    expect((await world.view()).connected).toBe(false);
    expect((await world.get()).json()).toEqual({ authorization: null });
  });

  test("so does a token that has expired with no way to renew it", async () => {
    const world = await startWorld(oauthShop());
    await world.put({ access_token: "typed_0123456789", expires_at: "2020-01-01T00:00:00Z" });
    expect((await world.view()).connected).toBe(false);
    expect((await world.get()).error).toBe("credential_error");
    expect((await world.get()).json()).toEqual({ authorization: null });
  });

  test("an outage deletes nothing", async () => {
    const world = await connected(-1);
    for (const answer of [
      (response) => json(response, { error: "invalid_grant" }, 503),
      (response) => json(response, { error: "invalid_grant" }, 429),
      (response) => json(response, { error: "invalid_client" }, 401),
      (response) => response.destroy() ?? true,
    ]) {
      world.provider.before = async (response) => Boolean(answer(response));
      expect((await world.get()).json()).toMatchObject({
        error: "credential_error",
        message: expect.stringContaining("Retry"),
      });
    }
    expect(world.provider.apiCalls).toEqual([]);
    world.provider.before = async () => false;
    expect((await world.get()).status).toBe(200);
  });

  test("during an outage, a token that is still good serves", async () => {
    const world = await connected(100);
    world.provider.before = async (response) => Boolean(json(response, {}, 500));
    await world.get();
    expect(world.provider.refreshes()).toHaveLength(1);
    expect(world.provider.lastAuthorization()).toBe(`Bearer ${world.first.access_token}`);
  });

  test.each([
    ["a disconnect", (world) => world.disconnect(), undefined, true],
    ["a new credential", (world) => world.put({ access_token: "new_0123456789" }), "Bearer new_0123456789", true],
    [
      "a new credential, though it fails",
      (world) => world.put({ access_token: "new_0123456789" }),
      "Bearer new_0123456789",
      false,
    ],
  ])("a refresh in flight does not undo %s", async (_, change, expected, succeeds) => {
    const world = await connected(-1);
    if (!succeeds) world.provider.refreshTokens.clear();
    const { reached, release } = holdAnswer(world.provider);
    const reply = world.get();
    await reached;
    // This database has one connection, so the change would hang if the refresh held it.
    await change(world);
    release();
    await reply;
    await send(await world.addReplica(), ORDER);
    expect(world.provider.apiCalls.map(({ headers }) => headers.authorization)).toEqual([expected, expected]);
  });

  test("imported tokens are refreshed, but never at another token endpoint", async () => {
    const world = await startWorld(oauthShop());
    world.provider.refreshTokens.add("rt_imported");
    const fields = { access_token: "at_imported", refresh_token: "rt_imported", expires_at: "2020-01-01T00:00:00Z" };
    expect(await world.put({ ...fields, expires_at: "1" })).toMatchObject(refusal(400, "expires_at must be a time"));
    await world.put(fields);
    world.gate.apply(oauthShop({ tokenUrl: "https://other.test/token" }));
    expect((await world.get()).json()).toEqual({ authorization: null });
    world.gate.apply(oauthShop());
    await world.get();
    expect(world.provider.tokenCalls.map(({ url }) => url)).toEqual(["https://auth.shop.test/token"]);
  });
});
