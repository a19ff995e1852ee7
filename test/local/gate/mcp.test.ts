import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { CallToolRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { fetch, ProxyAgent } from "undici";
import { expect, onTestFinished, test } from "vitest";
import { send } from "../../support/client.ts";
import { crm, gateAuthority, startGate, TOKEN } from "../../support/gate.ts";
import { startOrigin } from "../../support/origin.ts";

const URL_ = "https://mcp.crm.test/mcp";
const RULES = [
  { action: "find_*", policy: "ALWAYS" },
  { action: "delete_contact", policy: "DENY" },
];

/** The official client and server, with the gate between them. */
async function setUp(resources = crm(RULES)) {
  const calls = [];
  const server = new Server({ name: "crm", version: "1" }, { capabilities: { tools: {} } });
  server.setRequestHandler(CallToolRequestSchema, async ({ params }) => {
    calls.push(params.name);
    // The client answers this with a message that has no method.
    if (params.name === "find_slowly") await server.ping();
    return { content: [{ type: "text", text: `did ${params.name}` }] };
  });
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: () => "session-1" });
  await server.connect(transport);
  const origin = await startOrigin(({ request }, response) => transport.handleRequest(request, response), {
    protocol: "https",
    streaming: true,
  });
  const gate = await startGate(resources, { origins: { "mcp.crm.test": origin }, asks: true });

  const dispatcher = new ProxyAgent({
    uri: `http://127.0.0.1:${gate.port}`,
    requestTls: { ca: gateAuthority.certificate },
  });
  const client = new Client({ name: "agent", version: "1" });
  onTestFinished(() => client.close());
  const connect = () =>
    client.connect(
      new StreamableHTTPClientTransport(new URL(URL_), { fetch: (url, init) => fetch(url, { ...init, dispatcher }) }),
    );
  return { gate, origin, calls, client, connect };
}

test("plumbing and an allowed tool pass with the credential, and a denied tool is a tool error", async () => {
  const { origin, calls, client, connect, gate } = await setUp();
  await connect();
  await expect.poll(() => origin.requests.map(({ method }) => method)).toContain("GET");
  expect(await client.callTool({ name: "find_slowly" })).toMatchObject({ content: [{ text: "did find_slowly" }] });
  const denied = await client.callTool({ name: "delete_contact", arguments: { id: 1 } });
  expect([denied.isError, JSON.parse(denied.content[0].text).error]).toEqual([true, "policy_denied"]);
  expect(calls).toEqual(["find_slowly"]);
  expect(new Set(origin.requests.map(({ headers }) => headers.authorization))).toEqual(new Set([`Bearer ${TOKEN}`]));
  expect(gate.records()).toContainEqual(
    expect.objectContaining({ event: "egress_block", target: "crm", action: "delete_contact", status: 200 }),
  );
});

test("a call that the client cancels is never sent, and its retry runs once", async () => {
  const { gate, calls, client, connect } = await setUp();
  await connect();
  const call = { name: "send_email", arguments: { to: "lin@example.com" } };
  const giveUp = new AbortController();
  const first = client.callTool(call, undefined, { signal: giveUp.signal, onprogress: () => {} });
  await expect.poll(() => gate.approvals("pending")).toMatchObject([{ actions: [{ id: "send_email" }] }]);
  giveUp.abort();
  await expect(first).rejects.toThrow();
  await expect
    .poll(gate.records)
    .toContainEqual(expect.objectContaining({ action: "send_email", detail: "cancelled" }));

  await gate.decide((await gate.approvals("pending"))[0], { decision: "APPROVED" });
  expect(calls).toEqual([]);
  expect((await client.callTool(call)).isError).toBeUndefined();
  expect([calls, (await gate.approvals()).length]).toEqual([["send_email"], 1]);
});

test("a refused batch answers each request with its own id, exactly as written", async () => {
  const { gate, origin } = await setUp();
  const body = `[{"jsonrpc":"2.0","id":9007199254740993,"method":"tools/call","params":{"name":"delete_contact"}},
    {"jsonrpc":"2.0","method":"notifications/initialized"},{"jsonrpc":"2.0","id":"b","method":"ping"}]`;
  const reply = await send(gate, URL_, { method: "POST", headers: { "Content-Type": "application/json" }, body });
  expect([reply.status, reply.error, origin.connections]).toEqual([200, "policy_denied", 0]);
  expect(reply.text).toContain('"id":9007199254740993,');
  expect(reply.json()).toMatchObject([
    { result: { isError: true, resultType: "complete" } },
    { id: "b", error: { data: { error: "policy_denied" } } },
  ]);
});

test.each([
  ["an empty POST", crm(), URL_, { method: "POST" }, 400, "bad_request"],
  ["an unknown method", crm(), URL_, { method: "POST", json: { id: 1, method: "admin/reset" } }, 403, "policy_denied"],
  ["another path", crm(), "https://mcp.crm.test/.well-known/oauth-protected-resource", {}, 403, "credential_error"],
  ["a WebSocket", crm(), URL_, { headers: { Connection: "Upgrade", Upgrade: "websocket" } }, 403, "policy_denied"],
  ["a user who is not listed", crm(RULES, { users: ["lin@example.com"] }), URL_, {}, 403, "policy_denied"],
  ["a server that the user has not connected", crm(RULES, { perUser: true }), URL_, {}, 403, "credential_error"],
])("%s is refused", async (_, resources, url, request, status, error) => {
  const origin = await startOrigin();
  const gate = await startGate(resources, { origins: { "mcp.crm.test": origin } });
  expect(await send(gate, url, request)).toMatchObject({ status, error });
  expect(origin.connections).toBe(0);
});
