// The gate of `tidegate run` opens its database on the first question.
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { parseConnectTo } from "../../../cli/arguments.ts";
import { ApiClient } from "../../../cli/client/api-client.ts";
import { Cleanup } from "../../../cli/local/cleanup.ts";
import { startTemporaryGate } from "../../../cli/local/temporary-gate.ts";
import { createLog } from "../../../lib/log.ts";
import { folderWith } from "../../support/cli.ts";
import { resource } from "../../support/gate.ts";
import { originAuthority, startOrigin } from "../../support/origin.ts";
import { through } from "./shop.ts";

test("an approved MCP call continues without a second question", { timeout: 180_000 }, async () => {
  const origin = await startOrigin(({ body }, response) => {
    const { id, params } = JSON.parse(body);
    const result = params.requestState
      ? { resultType: "complete" }
      : { resultType: "input_required", requestState: "1" };
    response.writeHead(200, { "Content-Type": "application/json" }).end(JSON.stringify({ id, result }));
  });
  const url = "https://mcp.crm.test/mcp";
  const server = JSON.stringify(resource("MCPServer", "crm", { url }));
  const folder = folderWith({ "crm.json": server, "roots.pem": originAuthority.certificate });
  const cleanup = new Cleanup();
  onTestFinished(() => cleanup.run());
  let questions = 0;
  async function attend(api, signal) {
    const client = new ApiClient(api);
    for await (const approval of await client.events("team-a", signal)) {
      if (!approval.decision) await client.decide(approval, ++questions === 1 ? "APPROVED" : "REJECTED");
    }
  }
  const { env } = await startTemporaryGate(
    {
      file: [join(folder, "crm.json")],
      upstreamCa: [join(folder, "roots.pem")],
      connectTo: [parseConnectTo(`mcp.crm.test:443:127.0.0.1:${origin.port}`)],
    },
    { env: {}, deciders: { present: async () => true, attend }, log: createLog({ write() {} }), cleanup },
  );
  const call = async (id, more) => {
    const body = JSON.stringify({ jsonrpc: "2.0", id, method: "tools/call", params: { name: "pay", ...more } });
    const reply = await through({ proxy: env.HTTPS_PROXY, caFile: env.SSL_CERT_FILE }, url, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body,
    });
    return reply.error ?? JSON.parse(reply.body).result.resultType;
  };
  expect([await call(1), await call(2, { requestState: "1" }), questions]).toEqual(["input_required", "complete", 1]);
  expect(await call(3, { requestState: "1" })).toBe("user_rejected");
});
