// Real clients that put their token somewhere else than in a header.
import { execFile } from "node:child_process";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { Agent } from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { WebClient } from "@slack/web-api";
import { Api } from "grammy";
import OpenAI from "openai";
import { OpenAIRealtimeWebSocket } from "openai/realtime/websocket";
import { expect, onTestFinished, test, vi } from "vitest";
import { WebSocket } from "ws";
import { issueLeaf } from "../../../lib/pki/authority.ts";
import { ROOT } from "../../support/cli.ts";
import { openTls } from "../../support/client.ts";
import { example } from "../../support/examples.ts";
import { gateAuthority, secret, startGate, TOKEN } from "../../support/gate.ts";
import { originAuthority, startOrigin } from "../../support/origin.ts";
import { vendor } from "../../support/vendors.ts";
import { echoing } from "../../support/web-socket.ts";
import { PLACEHOLDER, stage } from "./stage.ts";

async function start(resources, hosts, answer = () => ({})) {
  const origin = await startOrigin(
    (seen, response) =>
      response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(answer(seen))),
    { protocol: "https", ...(await issueLeaf(originAuthority, hosts)) },
  );
  const origins = Object.fromEntries(hosts.map((host) => [host, origin]));
  return { origin, gate: await startGate(resources, { origins }) };
}

test("@slack/web-api with a token for one call, as Bolt gives it", async () => {
  const { fetch, origin, asked } = await stage("slack", {
    deny: ["slack.messages.delete"],
    answer: () => ({ ok: true }),
  });
  const slack = new WebClient(undefined, { fetch, retryConfig: { retries: 0 } });
  const token = `xoxb-${PLACEHOLDER}`;
  const received = ({ body, headers } = origin.requests.at(-1)) =>
    new Response(body, { headers: { "content-type": headers["content-type"] } }).formData();

  await asked("slack.messages.write", () => slack.chat.postMessage({ token, channel: "C1", text: token }));
  expect(Object.fromEntries(await received())).toEqual({ token: TOKEN, channel: "C1", text: token });

  const file = {
    token,
    external_id: "1",
    external_url: "https://a.test",
    title: "A",
    preview_image: Buffer.from(token),
  };
  await asked("slack.files.write", () => slack.files.remote.add(file));
  const parts = await received();
  expect([parts.get("token"), await parts.get("preview_image").text()]).toEqual([TOKEN, token]);
});

test("grammY, with the example for Telegram", async () => {
  const SECRET = "4711:AAHdqTcvCH1vGWJxfSeofSAs0K5PALDsaw";
  const [app] = example("chat-bots/telegram.yaml");
  const answer = ({ url }) => ({ ok: true, result: { first_name: url } });
  const { gate, origin } = await start([secret("telegram", { token: SECRET }), app], ["api.telegram.org"], answer);
  const agent = Object.assign(new Agent(), {
    createConnection: ({ host }, done) => void openTls(gate, host).then((socket) => done(null, socket), done),
  });
  const api = (token) => new Api(token, { baseFetchConfig: { agent } });

  expect(await api(app.spec.placeholder).getMe()).toEqual({ first_name: `/bot${PLACEHOLDER}/getMe` });
  await expect(api("1:of-a-stranger").getMe()).rejects.toThrow();
  await expect(api(app.spec.placeholder).setWebhook("https://a.test")).rejects.toThrow();
  expect(origin.requests.map(({ url }) => url)).toEqual([`/bot${SECRET}/getMe`]);
  await expect
    .poll(() => gate.records().map(({ reason }) => reason))
    .toEqual(["allowed", "foreign_credential", "policy_denied"]);
});

test("discord.js, with the example for Discord", async () => {
  const session_start_limit = { total: 1, remaining: 1, reset_after: 1, max_concurrency: 1 };
  const { gate, origin } = await start(
    [secret("discord", { token: TOKEN }), ...example("chat-bots/discord.yaml")],
    ["discord.com", "gateway.discord.gg"],
    () => ({ url: "wss://gateway.discord.gg", shards: 1, session_start_limit }),
  );
  echoing(origin, (data, peer) => {
    const { op, d } = JSON.parse(data);
    peer.send(JSON.stringify(op === 2 ? { op: 0, s: 1, t: "READY", d: { session_id: d.token } } : { op: 11 }));
  });
  origin.server.on("upgrade", () => origin.peers.at(-1).send('{"op": 10, "d": {"heartbeat_interval": 600000}}'));
  const folder = await mkdtemp(join(tmpdir(), "tidegate-"));
  onTestFinished(() => rm(folder, { recursive: true }));
  const NODE_EXTRA_CA_CERTS = join(folder, "ca.pem");
  await writeFile(NODE_EXTRA_CA_CERTS, gateAuthority.certificate);
  const proxy = `http://127.0.0.1:${gate.port}`;
  const env = { DISCORD_TOKEN: PLACEHOLDER, HTTPS_PROXY: proxy, https_proxy: proxy, NODE_EXTRA_CA_CERTS };
  // The preload is the one with which `tidegate run` sends fetch and ws through the gate.
  const args = ["--require", join(ROOT, "dist/cli/local/clients/fetch-proxy.cjs"), "discord-bot.js"];
  const { stdout } = await promisify(execFile)(process.execPath, args, {
    env,
    cwd: import.meta.dirname,
    timeout: 100_000,
  });

  expect(origin.requests[0].headers.authorization).toBe(`Bot ${TOKEN}`);
  expect(origin.messages.map((text) => JSON.parse(text))).toContainEqual(
    expect.objectContaining({ op: 2, d: expect.objectContaining({ token: TOKEN }) }),
  );
  expect(JSON.parse(stdout)).toEqual({ session_id: "*".repeat(TOKEN.length) });
});

test("OpenAI's Realtime client for browsers, which has its key in a subprotocol", async () => {
  const { gate, origin } = await start(vendor("openai"), ["api.openai.com"]);
  echoing(origin);
  const socket = await openTls(gate, "api.openai.com");
  vi.stubGlobal(
    "WebSocket",
    class extends WebSocket {
      constructor(url, protocols) {
        super(url, protocols, { createConnection: () => socket });
      }
    },
  );
  onTestFinished(() => void vi.unstubAllGlobals());
  const client = new OpenAI({ apiKey: PLACEHOLDER, baseURL: "https://api.openai.com/v1" });
  const realtime = new OpenAIRealtimeWebSocket({ model: "any" }, client);
  await new Promise((resolve) => realtime.socket.once("open", resolve));
  realtime.close();
  const { headers } = origin.peers[0].request;
  expect(headers["sec-websocket-protocol"]).toBe(`realtime, openai-insecure-api-key.${TOKEN}`);
  expect(headers.authorization).toBeUndefined();
});
