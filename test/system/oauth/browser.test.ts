// The console in Chromium, against a real authorization server.
import { execFileSync } from "node:child_process";
import { createServer } from "node:https";
import Provider from "oidc-provider";
import { chromium } from "playwright-core";
import { expect, onTestFinished, test } from "vitest";
import { json, leaf } from "../../local/oauth/provider.ts";
import { ADA, CLIENT, ORDER, oauthShop } from "../../local/oauth/world.ts";
import { startUp } from "../../support/cli.ts";
import { resource } from "../../support/gate.ts";
import { serve, startOrigin } from "../../support/origin.ts";
import { startPostgres } from "../../support/postgres.ts";
import { agentOf, gateFiles } from "./up.ts";

const ISSUER = "https://auth.shop.test";
const CRM = "https://mcp.crm.test/mcp";

function authorizationServer(redirectUri) {
  const resourceIndicators = { getResourceServerInfo: () => ({ scope: "crm" }), useGrantedResource: () => true };
  const grant_types = ["authorization_code", "refresh_token"];
  return new Provider(ISSUER, {
    clients: [
      { ...CLIENT, redirect_uris: [redirectUri], grant_types, token_endpoint_auth_method: "client_secret_post" },
    ],
    features: { registration: { enabled: true }, revocation: { enabled: true }, resourceIndicators },
    scopes: ["openid", "offline_access", "orders", "crm"],
    pkce: { required: () => true },
    // Every token is due at once, and a refresh token that is used twice ends its grant.
    ttl: { AccessToken: 100, Interaction: 600, Session: 600, Grant: 600, RefreshToken: 600, IdToken: 600 },
    rotateRefreshToken: true,
  });
}

test("a person connects, uses and disconnects apps, and nobody else can finish for them", async () => {
  let oidc: Provider;
  const auth = await serve(createServer(leaf, (request, response) => oidc.callback()(request, response)));
  const origin = await startOrigin(async ({ url, headers }, response) => {
    if (url.includes("oauth-protected-resource"))
      return json(response, { resource: CRM, authorization_servers: [ISSUER], scopes_supported: ["crm"] });
    const token = await oidc.AccessToken.find(headers.authorization?.slice(7));
    json(
      response,
      { account: token?.accountId, audience: token?.aud, key: headers["x-key"]?.length },
      token ? 200 : 401,
    );
  }, leaf);
  const endpoints = {
    issuer: ISSUER,
    authorizeUrl: `${ISSUER}/auth`,
    tokenUrl: `${ISSUER}/token`,
    revokeUrl: `${ISSUER}/token/revocation`,
  };
  const asks = { scopes: ["openid", "offline_access", "orders"], authorizeParameters: { prompt: "consent" } };
  const wiki = {
    displayName: "Wiki",
    urls: ["https://other.test/*"],
    perUser: true,
    auth: { headers: { "X-Key": "{api_key}" } },
  };
  const { args, state } = gateFiles(
    [
      ...oauthShop({ ...endpoints, ...asks }, { displayName: "Shop" }),
      resource("MCPServer", "crm", { displayName: "CRM", url: CRM, oauth: {} }),
      resource("ExternalApp", "wiki", wiki),
    ],
    { "auth.shop.test": auth, "api.shop.test": origin, "mcp.crm.test": origin, "other.test": origin },
  );
  const postgres = await startPostgres();
  onTestFinished(postgres.stop);
  const up = await startUp([...args, "--database-url", postgres.url]);
  oidc = authorizationServer(`${up.ready.api}/oauth/callback/app/team-a/shop`);
  const grants = [];
  oidc.on("grant.success", ({ oidc: { params } }) => grants.push(params.grant_type));
  oidc.on("grant.revoked", () => grants.push("revoked"));
  const agent = async (url) => (await agentOf(up, state)(url)).json();

  const browser = await chromium.launch({
    executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
    args: [`--host-resolver-rules=MAP auth.shop.test 127.0.0.1:${auth.port}, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1`],
  });
  onTestFinished(() => browser.close());
  async function signedIn(user) {
    const page = await (await browser.newContext({ ignoreHTTPSErrors: true })).newPage();
    page.setDefaultTimeout(60_000);
    await page.goto((await up.api(`team-a/users/${user}/links`, {})).body.url);
    await page.getByRole("button", { name: "Sign in" }).click();
    await page.getByRole("link", { name: "Apps" }).click();
    return page;
  }
  async function signInAtProvider(page, login) {
    await page.locator("[name=login]").fill(login);
    await page.locator("[name=password]").fill("any");
    await page.getByRole("button", { name: "Sign-in" }).click();
  }

  const page = await signedIn(ADA);
  const card = (name) => page.getByRole("listitem", { name });
  const press = (name, button) => card(name).getByRole("button", { name: button, exact: true }).click();
  await press("Shop", "Connect");
  await signInAtProvider(page, "ada");
  await page.getByRole("button", { name: "Continue" }).click();
  await card("Shop").getByText("Scopes: openid, offline_access, orders").waitFor();
  expect(page.url()).toBe(`${up.ready.api}/apps?namespace=team-a`);
  expect(await agent(ORDER)).toEqual({ account: "ada" });
  expect(grants).toEqual(["authorization_code", "refresh_token"]);

  await press("CRM", "Connect");
  await page.getByRole("button", { name: "Continue" }).click();
  await card("CRM").getByRole("status").waitFor();
  expect(await agent(CRM)).toEqual({ account: "ada", audience: CRM });

  await press("Wiki", "Connect");
  await page.getByLabel("api_key").fill(" 0123456789 ");
  await press("Wiki", "Save");
  await card("Wiki").getByRole("status").waitFor();

  await press("Shop", "Disconnect");
  await card("Shop").getByText("until your own is connected").waitFor();
  expect(await agent(ORDER)).toEqual({});
  await expect.poll(() => grants).toContain("revoked");

  // Ada's link, sent to Grace, must not give Ada's agents Grace's account.
  const grace = await signedIn("grace@example.com");
  await grace.goto((await up.api(`team-a/users/${ADA}/connect/ExternalApp/shop`, {})).body.authorizeUrl);
  await signInAtProvider(grace, "grace");
  await grace.getByRole("button", { name: "Continue" }).click();
  await grace.getByText("was begun by someone else").waitFor();
  expect(await grace.getByRole("link", { name: "Back to the apps" }).getAttribute("href")).toBe(
    "/apps?namespace=team-a",
  );
  expect(await agent(ORDER)).toEqual({});
}, 300_000);
