import { describe, expect, test } from "vitest";
import { basic } from "../../support/client.ts";
import { policy, resource, secret } from "../../support/gate.ts";
import { json, okWith } from "./provider.ts";
import { CLIENT, refusal, startWorld } from "./world.ts";

describe("an MCP server's authorization", () => {
  const CRM = "MCPServer/crm";
  const URL_ = "https://mcp.crm.test/mcp";
  const ISSUER = "https://auth.crm.test/tenant";
  const server = (oauth = {}) => [
    secret("client", CLIENT),
    resource("MCPServer", "crm", { url: URL_, oauth }),
    policy([{ action: "*", policy: "ALWAYS" }], { targetRef: { kind: "MCPServer", name: "crm" } }),
  ];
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

  /** The server refuses each call with the challenge in its tool's name. */
  function refusingCalls(world) {
    const serve = world.provider.routes["mcp.crm.test/mcp"];
    world.provider.routes["mcp.crm.test/mcp"] = (response, seen) => {
      const { params } = JSON.parse(seen.body);
      return params ? json(response, {}, 403, { "www-authenticate": params.name }) : serve(response, seen);
    };
    const call = (name) => ({ jsonrpc: "2.0", id: 7, method: "tools/call", params: { name } });
    return (challenge) => world.get(URL_, { method: "POST", json: call(challenge) });
  }
  const lacking = (scope) => `Bearer error="insufficient_scope", scope="${scope}"`;

  test("a scope that a call lacks is told to the agent, and added to the user's next consent", async () => {
    const world = await discoverable();
    const call = refusingCalls(world);
    await world.connect(CRM);
    expect((await call('Bearer error="access_denied", scope="x"')).status).toBe(403);
    const refused = await call(lacking("write"));
    expect([refused.status, refused.error]).toEqual([200, "credential_error"]);
    expect(refused.json().result.content[0].text).toContain("connect it again");
    await call(lacking("export write"));
    expect((await world.view()).wantedScopes).toEqual(["export", "write"]);
    await world.connect(CRM);
    expect((await world.view()).wantedScopes).toEqual([]);
    await call(lacking("admin"));
    await world.consent(CRM);
    expect(world.asked.searchParams.get("scope")).toBe("crm export write admin");
    await world.disconnect(CRM);
    await world.consent(CRM);
    expect(world.asked.searchParams.get("scope")).toBe("crm");
  });

  test("the scopes that an admin has listed are never exceeded", async () => {
    const world = await discoverable({ oauth: { scopes: ["read"] } });
    const call = refusingCalls(world);
    await world.connect(CRM);
    expect((await call(lacking("write"))).text).toContain("oauth.scopes");
    await world.consent(CRM);
    expect([world.asked.searchParams.get("scope"), (await world.view()).wantedScopes]).toEqual(["read", []]);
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
    const path = new URL(redirectUri).pathname.replace("/callback/client/", "/clients/");
    const document = await (await fetch(world.url + path)).json();
    expect(document).toMatchObject({ client_name: "Tidegate", redirect_uris: [redirectUri] });
    world.provider.routes[`console.test${path}`] = okWith(document);
    await world.connect(CRM);
    expect(world.provider.tokenCalls[0].parameters.client_id).toBe(`https://console.test${path}`);
  });
});
