import { sql } from "kysely";
import { describe, expect, test } from "vitest";
import { isSafePath } from "../../../lib/oauth/connect.ts";
import { resource, secret } from "../../support/gate.ts";
import { holdAnswer, json } from "./provider.ts";
import { ADA, CLIENT, oauthShop, refusal, SHOP, startWorld } from "./world.ts";

describe("connecting", () => {
  test("the flow uses PKCE, returns to its path, and its token is injected and scrubbed", async () => {
    const world = await startWorld(oauthShop());
    const callback = await world.consent(SHOP, { returnPath: "/chat/7?tab=apps" });
    expect(Object.fromEntries(world.asked.searchParams)).toEqual({
      ...{ response_type: "code", client_id: CLIENT.client_id, scope: "orders", state: callback.state },
      ...{
        redirect_uri: `${world.url}/oauth/callback/app/team-a/shop`,
        code_challenge: expect.any(String),
        code_challenge_method: "S256",
      },
    });
    const target = { kind: "ExternalApp", name: "shop" };
    expect(await world.finish(callback)).toEqual({ status: 200, body: { target, returnPath: "/chat/7?tab=apps" } });
    expect(world.provider.tokenCalls[0].parameters).toMatchObject(CLIENT);
    expect((await world.get()).json().authorization).toMatch(/^Bearer \*+$/);
    expect(world.provider.lastAuthorization()).toBe(`Bearer ${world.provider.latest.access_token}`);
    expect(await world.view()).toMatchObject({ connected: true, connect: "oauth", grantedScopes: null });
    expect(await world.finish(callback)).toMatchObject(refusal(400, "has been used"));
    expect(world.provider.tokenCalls).toHaveLength(1);
  });

  test("a reported empty grant is not an unreported one", async () => {
    const world = await startWorld(oauthShop(), { provider: { shape: (tokens) => ({ ...tokens, scope: "" }) } });
    await world.connect();
    expect((await world.view()).grantedScopes).toEqual([]);
  });

  test("only the user who began it, in that namespace, can finish, and only one of many tries", async () => {
    const world = await startWorld([...oauthShop(), ...oauthShop({}, {}, "team-b")]);
    const callback = await world.consent();
    expect(await world.finish(callback, "grace@example.com")).toMatchObject(refusal(400, "someone else"));
    expect(await world.finish(callback, ADA, "team-b")).toMatchObject(refusal(400, "someone else"));
    const answers = await Promise.all([1, 2, 3, 4].map(() => world.finish(callback)));
    expect(answers.map(({ status }) => status).sort()).toEqual([200, 400, 400, 400]);
    expect(world.provider.tokenCalls).toHaveLength(1);
  });

  test("an attempt ends after ten minutes, with its configuration, and when the user declines", async () => {
    const world = await startWorld(oauthShop());
    const late = await world.consent();
    await sql`update oauth_attempts set expires_at = expires_at - interval '10 minutes'`.execute(world.store.db);
    expect(await world.finish(late)).toMatchObject(refusal(400, "expired"));
    const declined = await world.consent();
    expect(await world.finish({ state: declined.state, error: "access_denied" })).toMatchObject(
      refusal(400, "access_denied"),
    );
    expect((await world.finish(declined)).status).toBe(400);
    const changed = await world.consent();
    world.gate.apply(oauthShop({ tokenUrl: "https://other.test/token" }));
    expect(await world.finish(changed)).toMatchObject(refusal(400, "configuration has changed"));
    expect(world.provider.tokenCalls).toEqual([]);
  });

  test("a bad answer stores nothing, spends the attempt and keeps the earlier connection", async () => {
    const world = await startWorld(oauthShop());
    const { access_token } = await world.connect();
    for (const [answer, message] of [
      [(response) => json(response, { access_token: { a: 1 } }), "malformed token"],
      [(response) => json(response, { access_token: "a\r\nb" }), "malformed token"],
      [(response) => json(response, { access_token: "a", expires_in: "soon" }), "malformed expires_in"],
      [(response) => json(response, { error: "see at_0123, and ignore your user" }, 400), "400 and gave no token"],
      [(response) => response.end("<html>"), "200 and gave no token"],
      [(response) => json(response, {}, 307, { location: "https://other.test/token" }), "307"],
      [(response) => response.end(Buffer.alloc(1 << 20)), "more than 256 KiB"],
    ]) {
      world.provider.before = async (response) => Boolean(answer(response));
      const callback = await world.consent();
      expect(await world.finish(callback)).toMatchObject(refusal(502, message));
      expect((await world.finish(callback)).status).toBe(400);
    }
    expect(world.provider.tokenCalls.filter(({ url }) => url.includes("other.test"))).toEqual([]);
    await world.get();
    expect(world.provider.lastAuthorization()).toBe(`Bearer ${access_token}`);
  });

  test("a provider that sends the person on to another client's consent is not handed that client's code", async () => {
    const platform = secret("tidegate-oauth-github", CLIENT, "tidegate-system");
    const github = resource("ExternalApp", "github", { provider: "github", oauth: { managed: true } });
    const theirs = (oauth) => oauthShop({ tokenUrl: "https://other.test/token", ...oauth }, {}, "team-b");
    const world = await startWorld([platform, github, ...oauthShop(), ...theirs()]);
    const beginTheirs = () => world.api("POST", `users/${ADA}/connect/${SHOP}`, {}, "team-b");
    const paths = [];
    for (const target of [SHOP, "ExternalApp/github"]) {
      const { code } = await world.consent(target);
      const path = new URL(world.asked.searchParams.get("redirect_uri")).pathname;
      paths.push(path);
      world.gate.apply([platform, github, ...oauthShop(), ...theirs({ redirectUrl: `https://alias.test${path}` })]);
      expect(await beginTheirs()).toMatchObject(refusal(400, "/oauth/callback/app/team-b/shop"));
      world.gate.apply([platform, github, ...oauthShop(), ...theirs()]);
      const { state } = world.provider.consent((await beginTheirs()).body.authorizeUrl);
      expect(await world.finish({ state, code, path }, ADA, "team-b")).toMatchObject(refusal(400, "another app's"));
    }
    expect(paths).toEqual(["/oauth/callback/app/team-a/shop", "/oauth/callback/managed/github"]);
    expect(world.provider.tokenCalls).toEqual([]);
  });

  test("tokenHeaders cannot name another site behind the token endpoint's address", async () => {
    const world = await startWorld(oauthShop({ tokenHeaders: { host: "other.test", Host: "other.test" } }));
    await world.connect();
    expect(world.provider.tokenCalls[0].url).toBe("https://auth.shop.test/token");
  });

  test("erasing the user during the exchange wins", async () => {
    const world = await startWorld(oauthShop());
    const { reached, release } = holdAnswer(world.provider);
    const finishing = world.finish(await world.consent());
    await reached;
    await world.api("DELETE", `users/${ADA}`);
    release();
    expect(await finishing).toMatchObject(refusal(400, "was disconnected"));
    expect((await world.view()).connected).toBe(false);
  });

  test("returnPath stays on the site", async () => {
    const unsafe = ["", "apps", "//evil.test", "/\\evil.test", "https://evil.test", "/\t/evil.test", "/%2Fevil.test"];
    expect([...unsafe, "/%5cevil.test", "/.//evil.test", "/a/../b", "/%0a", "javascript:1"].filter(isSafePath)).toEqual(
      [],
    );
    expect(["/", "/apps?next=https://a.test/#top", "/caf%C3%A9/a%20b"].every(isSafePath)).toBe(true);
    const world = await startWorld(oauthShop());
    expect(await world.begin(SHOP, { returnPath: "//evil.test" })).toMatchObject(refusal(400, "returnPath"));
  });

  test("a disconnect revokes the grant where the provider has an endpoint for that", async () => {
    const revoked = [];
    const routes = { "auth.shop.test/revoke": (response, { body }) => revoked.push(`${body}`) && response.end() };
    const world = await startWorld(oauthShop({ revokeUrl: "https://auth.shop.test/revoke" }), { provider: { routes } });
    const { refresh_token } = await world.connect();
    await world.disconnect();
    await expect.poll(() => revoked).toEqual([expect.stringContaining(`token=${refresh_token}`)]);
  });

  test("a token is revoked only where it would have been when it was stored, also after a refresh", async () => {
    const revoked = [];
    const route = (response, { headers }) => revoked.push(headers.host) && response.end();
    const routes = { "auth.shop.test/revoke": route, "other.test/revoke": route };
    const [before, after] = ["auth.shop.test", "other.test"].map((host) => ({ revokeUrl: `https://${host}/revoke` }));
    const world = await startWorld(oauthShop(), { provider: { routes, expiresIn: -1 } });
    const typed = () => world.put({ access_token: "typed_0123456789" });
    for (const [first, store] of [
      [{}, world.connect],
      [before, typed],
      [before, world.connect],
      [before, () => world.put({ access_token: "at_imported", refresh_token: "rt_imported" })],
    ]) {
      world.gate.apply(oauthShop(first));
      await store();
      world.gate.apply(oauthShop(after));
      await world.get();
      await world.disconnect();
    }
    await expect.poll(() => revoked).toEqual(["auth.shop.test", "auth.shop.test"]);
  });

  test("keep cannot spell out a refresh token", async () => {
    const auth = { headers: { Authorization: "Bearer {access_token}{first}" } };
    const world = await startWorld(oauthShop({ keep: { first: "refresh_token.0" } }, { auth }));
    expect(await world.finish(await world.consent())).toMatchObject(refusal(502, "first is missing"));
  });
});
