import { sql } from "kysely";
import { describe, expect, test } from "vitest";
import { isSafePath } from "../../../lib/oauth/connect.ts";
import { basic, send } from "../../support/client.ts";
import { resource, secret } from "../../support/gate.ts";
import { json } from "./provider.ts";
import { ADA, CLIENT, ORDER, oauthShop, SHOP, startWorld } from "./world.ts";

const refusal = (status, message) => ({ status, body: { message: expect.stringContaining(message) } });

/** Makes the provider's next token answer wait. */
function holdAnswer(provider) {
  let release = (_) => {};
  const released = new Promise((resolve) => (release = resolve));
  const reached = new Promise((resolve) => {
    provider.before = () => {
      resolve();
      return released;
    };
  });
  return { reached, release: () => release(false) };
}

describe("connecting", () => {
  test("the flow uses PKCE, returns to its path, and its token is injected and scrubbed", async () => {
    const world = await startWorld(oauthShop());
    const callback = await world.consent(SHOP, { returnPath: "/chat/7?tab=apps" });
    expect(Object.fromEntries(world.asked.searchParams)).toEqual({
      ...{ response_type: "code", client_id: CLIENT.client_id, scope: "orders", state: callback.state },
      ...{
        redirect_uri: `${world.url}/oauth/callback`,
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

  test("the lease of a replica that died is taken over", async () => {
    const world = await connected(-1);
    await sql`update user_credentials set lease = 'dead', lease_until = now()
      where namespace_uid = ${world.gate.uidOf()}`.execute(world.store.db);
    expect((await world.get()).status).toBe(200);
    expect(world.provider.refreshes()).toHaveLength(1);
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

const builtIn = (provider, spec = {}) => [
  secret("client", CLIENT),
  resource("ExternalApp", "shop", { provider, oauth: { clientSecretRef: { name: "client" } }, ...spec }),
];
const okWith = (body) => (response) => json(response, body);
const google = (scope, api) => ({
  api,
  authorize: "https://accounts.google.com/o/oauth2/v2/auth",
  asks: { access_type: "offline", prompt: "consent", scope: `https://www.googleapis.com/auth/${scope}` },
  token: { url: "https://oauth2.googleapis.com/token", parameters: CLIENT },
  provider: { shape: (tokens) => ({ ...tokens, id_token: "a.b.c" }) },
});

const PROVIDERS = {
  slack: {
    api: "https://slack.com/api/users.list",
    authorize: "https://slack.com/oauth/v2/authorize",
    asks: { user_scope: expect.stringMatching(/^channels:history,channels:read,/) },
    token: { url: "https://slack.com/api/oauth.v2.access", parameters: CLIENT },
    scopes: ["chat:write", "users:read"],
    provider: {
      shape: (tokens, { code }) => {
        const user = { ...tokens, token_type: "user", scope: "chat:write,users:read" };
        return code
          ? { ok: true, access_token: "xoxb-the-bot", authed_user: user, team: { id: "T1" } }
          : { ok: true, ...user };
      },
      refuse: okWith({ ok: false, error: "invalid_refresh_token" }),
    },
  },
  github: {
    api: "https://api.github.com/user",
    authorize: "https://github.com/login/oauth/authorize",
    asks: { scope: "repo read:org read:user", code_challenge_method: "S256" },
    token: { url: "https://github.com/login/oauth/access_token", headers: { accept: "application/json" } },
    scopes: ["repo", "read:org"],
    provider: {
      shape: (tokens) => ({ ...tokens, scope: "repo,read:org" }),
      refuse: okWith({ error: "bad_refresh_token" }),
    },
  },
  linear: {
    api: "https://api.linear.app/graphql?query=%7Bviewer%7Bid%7D%7D",
    authorize: "https://linear.app/oauth/authorize",
    asks: { scope: "read,write", actor: "user", code_challenge_method: "S256" },
    token: { url: "https://api.linear.app/oauth/token", parameters: CLIENT },
    scopes: ["read"],
    provider: { shape: (tokens) => ({ ...tokens, scope: ["read"] }) },
  },
  gmail: google("gmail.modify", "https://gmail.googleapis.com/gmail/v1/users/me/labels"),
  "google-calendar": google("calendar", "https://www.googleapis.com/calendar/v3/users/me/calendarList"),
  "google-drive": google("drive", "https://www.googleapis.com/drive/v3/files"),
  hubspot: {
    api: "https://api.hubapi.com/crm/v3/owners",
    authorize: "https://app.hubspot.com/oauth/authorize",
    asks: { scope: expect.not.stringContaining("write"), optional_scope: expect.stringContaining("deals.write") },
    token: { url: "https://api.hubapi.com/oauth/v1/token", parameters: CLIENT },
    scopes: ["oauth"],
    provider: {
      shape(tokens) {
        this.routes[`api.hubapi.com/oauth/v1/access-tokens/${tokens.access_token}`] = okWith({ scopes: ["oauth"] });
        return tokens;
      },
      refuse: (response) => json(response, { status: "BAD_REFRESH_TOKEN" }, 400),
    },
  },
  notion: {
    api: "https://api.notion.com/v1/users",
    authorize: "https://api.notion.com/v1/oauth/authorize",
    asks: { owner: "user" },
    token: {
      url: "https://api.notion.com/v1/oauth/token",
      headers: {
        authorization: basic(...Object.values(CLIENT)),
        "content-type": "application/json",
        "notion-version": "2025-09-03",
      },
    },
  },
  zendesk: {
    spec: { parameters: { subdomain: "https://Acme.zendesk.com/agent" } },
    api: "https://acme.zendesk.com/api/v2/tickets",
    authorize: "https://acme.zendesk.com/oauth/authorizations/new",
    asks: { code_challenge_method: "S256" },
    token: {
      url: "https://acme.zendesk.com/oauth/tokens",
      headers: { "content-type": "application/json" },
      parameters: { ...CLIENT, expires_in: 86400 },
    },
    exchange: { scope: expect.stringContaining("read tickets:write") },
  },
};

describe("the built-in providers", () => {
  test.each(Object.entries(PROVIDERS))("%s connects, refreshes and ends in its own way", async (name, facts) => {
    const world = await startWorld(builtIn(name, facts.spec), { provider: { expiresIn: -1, ...facts.provider } });
    const { provider } = world;
    await world.connect();
    expect(world.asked.origin + world.asked.pathname).toBe(facts.authorize);
    expect(Object.fromEntries(world.asked.searchParams)).toMatchObject(facts.asks);
    expect(world.asked.searchParams.has("scope")).toBe(name !== "slack" && name !== "notion");
    expect((await world.view()).grantedScopes).toEqual(facts.scopes ?? null);
    for (const _ of [1, 2]) {
      expect((await world.get(facts.api)).status).toBe(200);
      expect(provider.lastAuthorization()).toBe(`Bearer ${provider.latest.access_token}`);
    }
    expect(provider.tokenCalls).toMatchObject([facts.token, facts.token, facts.token]);
    expect(provider.tokenCalls[0].parameters).toMatchObject(facts.exchange ?? {});
    provider.refreshTokens.clear();
    expect((await world.get(facts.api)).error).toBe("credential_error");
    expect((await world.view()).connected).toBe(false);
  });

  test("Slack's bot token is never taken for the user's", async () => {
    const shape = () => ({ ok: true, access_token: "xoxb-the-bot", authed_user: { id: "U1" } });
    const world = await startWorld(builtIn("slack"), { provider: { shape } });
    expect(await world.finish(await world.consent())).toMatchObject(refusal(502, "gave no token"));
  });

  test("a managed client serves a tenant that cannot redirect it, and git gets the token as Basic", async () => {
    const platform = secret(
      "tidegate-oauth-github",
      { ...CLIENT, redirect_url: "https://console.test/cb" },
      "tidegate-system",
    );
    const managed = (spec) => [platform, ...builtIn("github", { oauth: { managed: true }, ...spec })];
    const world = await startWorld(managed());
    const { access_token } = await world.connect();
    expect(world.asked.searchParams.get("redirect_uri")).toBe("https://console.test/cb");
    const echo = await world.get("https://github.com/acme/site.git/info/refs?service=git-upload-pack");
    expect(world.provider.lastAuthorization()).toBe(basic("x-access-token", access_token));
    expect(echo.json().authorization).toMatch(/^Basic \*+=*$/);

    world.gate.apply(managed({ oauth: { managed: true, tokenUrl: "https://other.test/token" } }));
    expect(await world.begin()).toMatchObject(refusal(409, "is closed"));
    // A client's id is public, so a client of the tenant's own with that id must not inherit the tokens.
    world.gate.apply(builtIn("github"));
    expect((await world.get("https://api.github.com/user")).json()).toEqual({ authorization: null });
  });
});

describe("an MCP server's authorization", () => {
  const CRM = "MCPServer/crm";
  const URL_ = "https://mcp.crm.test/mcp";
  const ISSUER = "https://auth.crm.test/tenant";
  const server = (oauth = {}) => [secret("client", CLIENT), resource("MCPServer", "crm", { url: URL_, oauth })];
  const list = (world) => world.get(URL_, { method: "POST", json: { jsonrpc: "2.0", id: 1, method: "ping" } });

  async function discoverable({ oauth, resource = {}, metadata = {}, at = {}, challenge = "Bearer", api } = {}) {
    const registrations = [];
    const world = await startWorld(server(oauth), { provider: { expiresIn: -1 }, api });
    const endpoints = { authorization_endpoint: `${ISSUER}/authorize`, token_endpoint: `${ISSUER}/token` };
    const documents = {
      resource: { resource: URL_, authorization_servers: [ISSUER], scopes_supported: ["crm"], ...resource },
      metadata: { issuer: ISSUER, ...endpoints, registration_endpoint: `${ISSUER}/register`, ...metadata },
    };
    Object.assign(world.provider.routes, {
      "mcp.crm.test/mcp": (response, seen) =>
        seen.headers.authorization
          ? world.provider.apiCalls.push(seen) && json(response, { jsonrpc: "2.0", id: 1, result: {} })
          : json(response, {}, 401, { "www-authenticate": challenge }),
      [at.resource ?? "mcp.crm.test/.well-known/oauth-protected-resource/mcp"]: okWith(documents.resource),
      [at.metadata ?? "auth.crm.test/.well-known/oauth-authorization-server/tenant"]: okWith(documents.metadata),
      "auth.crm.test/tenant/register": (response, { body }) =>
        registrations.push(JSON.parse(body)) &&
        json(response, { client_id: "registered", client_secret: "s3cret" }, 201),
    });
    return Object.assign(world, { registrations, documents });
  }

  test("it is discovered, registers once, names the resource, and refreshes where it began", async () => {
    const world = await discoverable();
    expect((await list(world)).json()).toMatchObject({ error: "credential_error" });
    await world.connect(CRM);
    await world.connect(CRM);
    expect(world.registrations).toMatchObject([
      { application_type: "native", redirect_uris: [world.asked.searchParams.get("redirect_uri")] },
    ]);
    expect(Object.fromEntries(world.asked.searchParams)).toMatchObject({
      client_id: "registered",
      resource: URL_,
      scope: "crm",
    });
    world.documents.metadata.token_endpoint = "https://other.test/token";
    expect((await list(world)).status).toBe(200);
    expect(world.provider.lastAuthorization()).toBe(`Bearer ${world.provider.latest.access_token}`);
    const call = {
      url: `${ISSUER}/token`,
      headers: { authorization: basic("registered", "s3cret") },
      parameters: { resource: URL_ },
    };
    expect(world.provider.tokenCalls).toMatchObject([call, call, call]);

    world.gate.apply([resource("MCPServer", "crm", { url: `${URL_}/other`, oauth: {} })]);
    expect((await world.view()).connected).toBe(false);
  });

  test.each([
    [
      {
        challenge: 'Bearer scope="a b", resource_metadata="https://mcp.crm.test/m"',
        at: { resource: "mcp.crm.test/m" },
      },
      "a b",
    ],
    [
      {
        at: { resource: "mcp.crm.test/.well-known/oauth-protected-resource" },
        resource: { resource: "https://mcp.crm.test" },
      },
      "crm",
    ],
    [
      { at: { metadata: "auth.crm.test/.well-known/openid-configuration/tenant" }, oauth: { scopes: ["mine"] } },
      "mine",
    ],
    [
      {
        at: { metadata: "auth.crm.test/tenant/.well-known/openid-configuration" },
        metadata: { scopes_supported: ["offline_access"] },
      },
      "crm offline_access",
    ],
    [
      {
        at: { resource: "none", metadata: "mcp.crm.test/.well-known/oauth-authorization-server" },
        metadata: { issuer: "https://mcp.crm.test/" },
      },
      null,
    ],
  ])("documents are found in each of their places: %j", async (layout, scope) => {
    const world = await discoverable(layout);
    await world.connect(CRM);
    expect(world.asked.searchParams.get("scope")).toBe(scope);
  });

  test.each([
    [{ resource: { resource: "https://other.test/mcp" } }, "another resource"],
    [{ resource: { resource: "https://mcp.crm.test/m" } }, "another resource"],
    [{ metadata: { issuer: "https://other.test" } }, "another issuer's"],
    [{ metadata: { authorization_endpoint: "javascript:alert(1)" } }, "without HTTPS"],
    [{ metadata: { token_endpoint: "http://auth.crm.test/token" } }, "without HTTPS"],
    [{ metadata: { code_challenge_methods_supported: ["plain"] } }, "PKCE"],
    [{ metadata: { registration_endpoint: undefined } }, "oauth.clientSecretRef"],
    [{ oauth: { issuer: "https://other.test" } }, "oauth.issuer"],
  ])("a doubtful server is refused: %j", async (layout, message) => {
    expect(await (await discoverable(layout)).begin(CRM)).toMatchObject(refusal(502, message));
  });

  test("the callback must name the issuer that was asked", async () => {
    const world = await discoverable({ metadata: { authorization_response_iss_parameter_supported: true } });
    expect(await world.finish(await world.consent(CRM))).toMatchObject(refusal(400, "lacks iss"));
    expect(await world.finish({ ...(await world.consent(CRM)), iss: `${ISSUER}/` })).toMatchObject(
      refusal(400, "another authorization"),
    );
    expect(world.provider.tokenCalls).toEqual([]);
    await world.connect(CRM, { iss: ISSUER });
  });

  test("a configured client stays with its first issuer", async () => {
    const world = await discoverable({ oauth: { clientSecretRef: { name: "client" } } });
    await world.connect(CRM);
    expect(world.registrations).toEqual([]);
    world.documents.resource.authorization_servers = ["https://other.test"];
    const moved = { ...world.documents.metadata, issuer: "https://other.test" };
    world.provider.routes["other.test/.well-known/oauth-authorization-server"] = okWith(moved);
    expect(await world.begin(CRM)).toMatchObject(refusal(502, "another authorization server than before"));
  });

  test("two servers that name one issuer share neither a client nor a callback", async () => {
    const world = await discoverable();
    const other = "https://other.test/mcp";
    world.gate.apply([...server(), resource("MCPServer", "other", { url: other, oauth: {} })]);
    world.provider.routes["other.test/.well-known/oauth-protected-resource"] = okWith({
      resource: other,
      authorization_servers: [ISSUER],
    });
    const callbackPath = () => new URL(world.asked.searchParams.get("redirect_uri")).pathname;
    const { code } = await world.consent(CRM);
    const path = callbackPath();
    // The other server has passed the browser on to the CRM's client, so the CRM's code comes with its state.
    const { state } = await world.consent("MCPServer/other");
    expect(world.registrations).toHaveLength(2);
    expect(await world.finish({ state, code, path })).toMatchObject(refusal(400, "another app's"));
    expect(world.provider.tokenCalls).toEqual([]);
    await world.connect(CRM, { path });
  });

  test("a client metadata document comes before registration, if the world can read it", async () => {
    const api = { consoleUrl: "https://console.test" };
    const world = await discoverable({ metadata: { client_id_metadata_document_supported: true }, api });
    // As in a cluster, where sandboxes are denied the console's host.
    world.gate.apply([
      ...server(),
      resource("EgressPolicy", "own", { deny: ["console.test"], allow: [{ host: "*" }] }),
    ]);
    await world.consent(CRM);
    expect(world.asked.searchParams.get("client_id")).toBe("registered");
    const redirectUri = world.asked.searchParams.get("redirect_uri");
    const path = new URL(redirectUri).pathname.replace("/callback/", "/clients/");
    const document = await (await fetch(world.url + path)).json();
    expect(document).toMatchObject({ client_name: "Tidegate", redirect_uris: [redirectUri] });
    world.provider.routes[`console.test${path}`] = okWith(document);
    await world.connect(CRM);
    expect(world.provider.tokenCalls[0].parameters.client_id).toBe(`https://console.test${path}`);
  });
});
