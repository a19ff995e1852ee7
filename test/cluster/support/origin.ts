import { Resolver } from "node:dns/promises";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { afterAll, beforeEach, inject, vi } from "vitest";
import { issueLeaf, loadAuthority } from "../../../lib/pki/authority.ts";
import { ADDRESS, NODE, VENDOR_HOSTS } from "./chart.ts";
import { run } from "./kubectl.ts";

const HOSTS = ["api.shop.test", "mcp.crm.test", "www.plain.test", "git.code.test"];

/** One origin for a test file, under the examples' host names. What it has seen is cleared before each test. */
export async function useOrigin(answers: Record<string, object> = {}) {
  const { state, originAuthority } = inject("testbed");
  await run("ip", ["address", "replace", `${ADDRESS}/32`, "dev", "node0"]);
  writeFileSync(join(state, "hosts"), `${ADDRESS} ${HOSTS.join(" ")}\n`);

  const seen = { connections: 0, requests: [] };
  const leaf = await issueLeaf(await loadAuthority(originAuthority), [...HOSTS, ...VENDOR_HOSTS]);
  const server = createServer(leaf, async (request, response) => {
    const { method, url, headers } = request;
    seen.requests.push({ method, url, authorization: headers.authorization, body: await text(request) });
    // With no connection left open, a request that got through would have to show as a new one.
    response.writeHead(200, { "content-type": "application/json", connection: "close" });
    if (url.includes("/info/refs")) response.end(`${"1".repeat(40)}\trefs/heads/main\n`);
    else if (typeof answers[url] === "function") answers[url](response);
    else if (answers[url]) response.end(JSON.stringify(answers[url]));
    else response.end('{"jsonrpc":"2.0","id":1,"result":{"content":[]}}');
  });
  server.on("connection", () => seen.connections++);
  await once(server.listen(443, ADDRESS), "listening");

  const resolver = new Resolver();
  resolver.setServers([NODE]);
  await vi.waitFor(() => resolver.resolve4(HOSTS[0]), { timeout: 30_000 });

  beforeEach(() => {
    Object.assign(seen, { connections: 0, requests: [] });
  });
  afterAll(() => server.close().closeAllConnections());
  return seen;
}
