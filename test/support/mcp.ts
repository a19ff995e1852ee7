import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { fetch, ProxyAgent } from "undici";
import { onTestFinished, vi } from "vitest";
import { localBus } from "../../lib/bus/local-bus.ts";
import { crm, gateAuthority, startGate } from "./gate.ts";
import { startOrigin } from "./origin.ts";

export const URL_ = "https://mcp.crm.test/mcp";
export const RULES = [
  { action: "find_*", policy: "ALWAYS" },
  { action: "delete_contact", policy: "DENY" },
];
export const EMAIL = { name: "send_email", arguments: { to: "lin@example.com" } };

async function streamable(server, enableJsonResponse) {
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: () => "session-1", enableJsonResponse });
  await server.connect(transport);
  return ({ request }, response) => transport.handleRequest(request, response);
}

function httpSse(server) {
  return ({ request, method, url }, response) => {
    if (method === "GET") return server.connect(new SSEServerTransport("/messages", response));
    if (url !== `/messages?sessionId=${server.transport.sessionId}`) return response.writeHead(404).end();
    return server.transport.handlePostMessage(request, response);
  };
}

export const TRANSPORTS = {
  "Streamable HTTP": { serve: streamable, Transport: StreamableHTTPClientTransport },
  "Streamable HTTP with JSON replies": {
    serve: (server) => streamable(server, true),
    Transport: StreamableHTTPClientTransport,
  },
  "HTTP+SSE": { serve: httpSse, Transport: SSEClientTransport },
  "HTTP+SSE over two replicas": { serve: httpSse, Transport: SSEClientTransport, replicas: 2 },
};

export function fetchThrough({ port }) {
  const dispatcher = new ProxyAgent({ uri: `http://127.0.0.1:${port}`, requestTls: { ca: gateAuthority.certificate } });
  return (url, init) => fetch(url, { ...init, dispatcher });
}

/** The official client and server, with the gate between them. Of two replicas, one gets the GET and one each POST. */
export async function setUp({ serve, Transport, replicas, deaf } = TRANSPORTS["Streamable HTTP"]) {
  const calls = [];
  const server = new Server({ name: "crm", version: "1" }, { capabilities: { tools: {} } });
  const tools = ["find_contact", "delete_contact", "send_email"].map((name) => ({
    name,
    inputSchema: { type: "object" },
  }));
  server.setRequestHandler(ListToolsRequestSchema, () => ({ tools }));
  server.setRequestHandler(CallToolRequestSchema, async ({ params }) => {
    calls.push(params.name);
    // The client answers this with a message that has no method.
    if (params.name === "find_slowly") await server.ping();
    return { content: [{ type: "text", text: `did ${params.name}` }] };
  });
  const origin = await startOrigin(await serve(server), { protocol: "https", streaming: true });
  const options = { origins: { "mcp.crm.test": origin }, asks: true };
  const gate = await startGate(crm(RULES), options);
  const twin = { ...gate, store: { ...gate.store, ...(deaf && { bus: localBus() }) } };
  const holder = replicas ? await startGate(crm(RULES), { ...options, twin }) : gate;

  const [posts, gets] = [gate, holder].map(fetchThrough);
  const client = new Client({ name: "agent", version: "1" });
  onTestFinished(() => client.close());
  const through = (url, init) => (init.method === "POST" ? posts : gets)(url, init);
  const connect = () => client.connect(new Transport(new URL(URL_), { fetch: through }));
  const pending = () => vi.waitUntil(async () => (await gate.approvals("pending"))[0], 20_000);
  return { gate, holder, origin, calls, client, connect, pending };
}

export const refusalIn = ({ isError, content }) => isError && JSON.parse(content[0].text).error;
