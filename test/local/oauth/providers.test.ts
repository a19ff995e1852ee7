import { describe, expect, test } from "vitest";
import { basic } from "../../support/client.ts";
import { resource, secret } from "../../support/gate.ts";
import { json, okWith } from "./provider.ts";
import { CLIENT, refusal, startWorld } from "./world.ts";

const builtIn = (provider, spec = {}) => [
  secret("client", CLIENT),
  resource("ExternalApp", "shop", { provider, oauth: { clientSecretRef: { name: "client" } }, ...spec }),
];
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
    token: { url: "https://api.hubapi.com/oauth/2026-09/token", parameters: CLIENT },
    scopes: ["oauth"],
    provider: {
      shape(tokens) {
        this.routes["api.hubapi.com/oauth/2026-09/token/introspect"] = okWith({ scopes: ["oauth"] });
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
