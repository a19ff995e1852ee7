// An authorization server with the checks of the Python MCP SDK's, version 1.28: see its mcp/server/auth.
import { expect, test } from "vitest";
import { basic } from "../../support/client.ts";
import { policy, resource, secret } from "../../support/gate.ts";
import { json, okWith } from "./provider.ts";
import { CLIENT, refusal, startWorld } from "./world.ts";

const CRM = "MCPServer/crm";
const ISSUER = "https://mcp.crm.test";
const server = (oauth) => [
  secret("client", CLIENT),
  resource("MCPServer", "crm", { url: `${ISSUER}/mcp`, oauth }),
  policy([{ action: "*", policy: "ALWAYS" }], { targetRef: { kind: "MCPServer", name: "crm" } }),
];

/** `imposed` is the method that the server registers, whatever is asked for. */
async function start(imposed, oauth = {}) {
  const world = await startWorld(server(oauth), { provider: { expiresIn: -1 } });
  const { provider } = world;
  const client = { ...CLIENT, token_endpoint_auth_method: imposed, scope: "crm" };
  Object.assign(provider.routes, {
    "mcp.crm.test/mcp": (response, { headers }) =>
      json(response, { jsonrpc: "2.0", id: 1, result: {} }, headers.authorization ? 200 : 401),
    "mcp.crm.test/.well-known/oauth-protected-resource/mcp": okWith({
      resource: `${ISSUER}/mcp`,
      authorization_servers: [ISSUER],
      scopes_supported: ["crm"],
    }),
    "mcp.crm.test/.well-known/oauth-authorization-server": okWith({
      issuer: ISSUER,
      authorization_endpoint: `${ISSUER}/authorize`,
      token_endpoint: `${ISSUER}/token`,
      registration_endpoint: `${ISSUER}/register`,
      token_endpoint_auth_methods_supported: ["client_secret_post", "client_secret_basic"],
    }),
    "mcp.crm.test/register": (response, { body }) => {
      const { scope, token_endpoint_auth_method: asked } = JSON.parse(body);
      json(response, Object.assign(client, { scope, token_endpoint_auth_method: imposed ?? asked }), 201);
    },
  });
  provider.before = async (response, { client_id, client_secret }) => {
    const { authorization } = provider.tokenCalls.at(-1).headers;
    const proven = {
      client_secret_basic: authorization === basic(client.client_id, client.client_secret),
      client_secret_post: client_secret === client.client_secret,
      none: !authorization && !client_secret,
    }[client.token_endpoint_auth_method];
    return !(client_id === client.client_id && proven) && json(response, { error: "unauthorized_client" }, 401);
  };
  return { world, client };
}

test.each([
  [undefined, {}],
  ["client_secret_basic", {}],
  ["none", {}],
  ["client_secret_basic", { clientSecretRef: { name: "client" } }],
])("a client with the method %s and %j has its scopes, connects and refreshes", async (imposed, oauth) => {
  const { world, client } = await start(imposed, oauth);
  await world.connect(CRM);
  expect([world.asked.searchParams.get("scope"), client.scope]).toEqual(["crm", "crm"]);
  const first = world.provider.latest;
  const ping = { method: "POST", json: { jsonrpc: "2.0", id: 1, method: "ping" } };
  expect((await world.get(`${ISSUER}/mcp`, ping)).status).toBe(200);
  expect(world.provider.latest).not.toBe(first);
});

test("other scopes get a registration of their own", async () => {
  const { world, client } = await start();
  await world.connect(CRM);
  world.gate.apply(server({ scopes: ["crm", "admin"] }));
  await world.connect(CRM);
  expect(client.scope).toBe("crm admin");
});

test("a method that Tidegate lacks is named before anyone consents", async () => {
  const { world } = await start("private_key_jwt");
  expect(await world.begin(CRM)).toMatchObject(refusal(502, "private_key_jwt"));
});
