import { expect, test } from "vitest";
import { resource, secret } from "../../support/gate.ts";
import { json } from "./provider.ts";
import { CLIENT, startWorld } from "./world.ts";

const hubspot = (oauth = {}, spec = {}) => [
  secret("client", CLIENT),
  resource("ExternalApp", "shop", {
    provider: "hubspot",
    oauth: { clientSecretRef: { name: "client" }, ...oauth },
    ...spec,
  }),
];
const OWNERS = "https://api.hubapi.com/crm/v3/owners";

test("a connection from before HubSpot's dated endpoint and other hosts is refreshed at that endpoint", async () => {
  const tokenUrl = "https://api.hubapi.com/oauth/v1/token";
  const released = hubspot({ tokenUrl }, { urls: ["https://api.hubapi.com/*"] });
  const world = await startWorld(released, { provider: { expiresIn: -1 } });
  await world.connect();
  world.gate.apply(hubspot());
  await world.get(OWNERS);
  expect(world.provider.lastAuthorization()).toBe(`Bearer ${world.provider.latest.access_token}`);
  expect(world.provider.tokenCalls.map(({ url }) => url)).toEqual([
    tokenUrl,
    "https://api.hubapi.com/oauth/2026-09/token",
  ]);

  world.gate.apply(hubspot({ tokenUrl: "https://other.test/token" }));
  expect((await world.get(OWNERS)).json()).toEqual({ authorization: null });
});

test("scopes are found by introspection, with the token in the body", async () => {
  const world = await startWorld(hubspot());
  const asked = [];
  world.provider.routes["api.hubapi.com/oauth/2026-09/token/introspect"] = (response, { body }) => {
    asked.push(Object.fromEntries(new URLSearchParams(`${body}`)));
    json(response, { active: true, scopes: ["oauth", "files"] });
  };
  const { access_token } = await world.connect();
  expect(asked).toEqual([{ ...CLIENT, token: access_token, token_type_hint: "access_token" }]);
  expect((await world.view()).grantedScopes).toEqual(["oauth", "files"]);
});

test("a scopesUrl may hold the token instead", async () => {
  const world = await startWorld(hubspot({ scopesUrl: "https://api.hubapi.com/info/{access_token}" }));
  world.provider.shape = (tokens) => {
    world.provider.routes[`api.hubapi.com/info/${tokens.access_token}`] = (response) =>
      json(response, { scopes: ["files"] });
    return tokens;
  };
  await world.connect();
  expect((await world.view()).grantedScopes).toEqual(["files"]);
});
