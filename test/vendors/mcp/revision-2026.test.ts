// The official client and server of MCP's 2026-07-28 revision, which are packages of their own.
import { Readable } from "node:stream";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import {
  acceptedContent,
  createMcpHandler,
  fromJsonSchema,
  inputRequired,
  McpServer,
} from "@modelcontextprotocol/server";
import { fetch, ProxyAgent } from "undici";
import { expect, onTestFinished, test, vi } from "vitest";
import { crm, gateAuthority, startGate } from "../../support/gate.ts";
import { startOrigin } from "../../support/origin.ts";

const URL_ = "https://mcp.crm.test/mcp";
const RULES = [
  { action: "find_*", policy: "ALWAYS" },
  { action: "delete_*", policy: "DENY" },
];
const inputSchema = fromJsonSchema({
  type: "object",
  properties: {
    place: { type: "string", "x-mcp-header": "City" },
    limit: { type: "integer", "x-mcp-header": "Limit" },
  },
});
const ARGUMENTS = { place: "Zürich", limit: 3 };

function serverFor(done) {
  const server = new McpServer({ name: "crm", version: "1" });
  for (const name of ["find_contact", "delete_contact", "send_email"]) {
    server.registerTool(name, { inputSchema }, (_, { mcpReq }) => {
      if (name === "send_email" && !acceptedContent(mcpReq.inputResponses, "sure")) {
        const sure = inputRequired.elicit({ message: "Sure?", requestedSchema: { type: "object", properties: {} } });
        return inputRequired({ inputRequests: { sure } });
      }
      done.push(name);
      return { content: [{ type: "text", text: `did ${name}` }] };
    });
  }
  return server;
}

/** Requests go to two replicas in turn. */
async function setUp(responseMode) {
  const done = [];
  const handler = createMcpHandler(() => serverFor(done), { legacy: "reject", responseMode });
  const origin = await startOrigin(
    async ({ method, raw, body }, response) => {
      const reply = await handler.fetch(new Request(URL_, { method, headers: raw, body }));
      Readable.from(reply.body ?? []).pipe(response.writeHead(reply.status, [...reply.headers].flat()));
    },
    { protocol: "https" },
  );
  const options = { origins: { "mcp.crm.test": origin }, asks: true };
  const gate = await startGate(crm(RULES), options);
  const replicas = [gate, await startGate(crm(RULES), { ...options, twin: gate })];
  const agents = replicas.map(
    ({ port }) => new ProxyAgent({ uri: `http://127.0.0.1:${port}`, requestTls: { ca: gateAuthority.certificate } }),
  );

  const client = new Client(
    { name: "agent", version: "1" },
    { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode: "auto" } },
  );
  client.setRequestHandler("elicitation/create", () => ({ action: "accept", content: {} }));
  onTestFinished(() => client.close());
  const through = (url, init) =>
    fetch(url, { ...init, headers: [...new Headers(init.headers)], dispatcher: agents.reverse()[0] });
  await client.connect(new StreamableHTTPClientTransport(new URL(URL_), { fetch: through }));
  return { gate, replicas, origin, client, done };
}

test.each(["json", "sse"])(
  "allowed, denied, and asked once for a call that is retried and continued, with %s replies",
  async (mode) => {
    const { gate, replicas, origin, client, done } = await setUp(mode);
    const call = (name, options) => client.callTool({ name, arguments: ARGUMENTS }, options);
    expect(await client.listTools()).toMatchObject({
      tools: [{ name: "find_contact" }, { name: "send_email" }],
      cacheScope: "private",
    });
    expect(await call("find_contact")).toMatchObject({ content: [{ text: "did find_contact" }] });
    expect(origin.requests.at(-1).headers).toMatchObject({
      "mcp-protocol-version": "2026-07-28",
      "mcp-name": "find_contact",
      "mcp-param-city": expect.stringMatching(/^=\?base64\?/),
      "mcp-param-limit": "3",
    });
    expect(await call("delete_contact")).toMatchObject({
      isError: true,
      content: [{ text: expect.stringContaining("policy_denied") }],
    });

    const giveUp = new AbortController();
    const first = call("send_email", { signal: giveUp.signal });
    const approval = await vi.waitUntil(async () => (await gate.approvals("pending"))[0], 20_000);
    giveUp.abort();
    await expect(first).rejects.toThrow();
    await expect
      .poll(() => replicas.flatMap(({ records }) => records()))
      .toContainEqual(expect.objectContaining({ reason: "client_left" }));
    await gate.decide(approval, { decision: "APPROVED" });
    expect(await call("send_email")).toMatchObject({ content: [{ text: "did send_email" }] });
    expect([done, (await gate.approvals()).length]).toEqual([["find_contact", "send_email"], 1]);
  },
);
