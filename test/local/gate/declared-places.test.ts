// A credential in a path, a body, a subprotocol or a message goes only where `auth` says.
import { describe, expect, test } from "vitest";
import { PLACEHOLDER } from "../../../crds/names.ts";
import { issueLeaf } from "../../../lib/pki/authority.ts";
import { sandboxEnvironment } from "../../../lib/sandbox/environment.ts";
import { send } from "../../support/client.ts";
import { example } from "../../support/examples.ts";
import { compile, openShop, secret, startGate, TOKEN } from "../../support/gate.ts";
import { originAuthority, startOrigin } from "../../support/origin.ts";
import { startVendors, vendor } from "../../support/vendors.ts";
import { echoing, openWebSocket } from "../../support/web-socket.ts";

const OWN = "a-token-of-the-sandboxs-own";
const FOREIGN = "foreign_credential";
const FORM = "application/x-www-form-urlencoded";
const post = (type, body) => ({ method: "POST", headers: { "Content-Type": type }, body });
const echo = ({ url, body }, response) => response.end(`${url} ${body}`);

async function start(resources, host, options = {}) {
  const origin = await startOrigin(echo, { protocol: "https", ...(await issueLeaf(originAuthority, [host])) });
  return { origin, gate: await startGate(resources, { origins: { [host]: origin }, ...options }) };
}

/** Approves the one request that waits, and gives all that people and logs have been told of it. */
async function approve(gate, answer) {
  await expect.poll(() => gate.approvals("pending")).toHaveLength(1);
  const [approval] = await gate.approvals("pending");
  await gate.decide(approval, { decision: "APPROVED" });
  await answer;
  await expect.poll(() => gate.audited.filter(({ reason }) => reason === "approved")).toHaveLength(1);
  return JSON.stringify([approval, await gate.approvals(), gate.lines, gate.audited]);
}

describe("in a path", () => {
  const SECRET = "4711:AAHdqTcvCH1vGWJxfSeofSAs0K5PALDsaw";
  const API = "https://api.telegram.org";
  const telegram = [secret("telegram", { token: SECRET }), ...example("chat-bots/telegram.yaml")];
  const open = openShop(
    { auth: { paths: ["/bot{token}", "/hooks/{id}/{token}"] }, parameters: { id: "7" } },
    "a/b?c 12345",
  );

  test("each placeholder is filled at the start alone, and comes back as one that works", async () => {
    const { gate, origin } = await start(telegram, "api.telegram.org");
    for (const sent of [PLACEHOLDER, `1:${PLACEHOLDER}`, `1%3A${PLACEHOLDER}`]) {
      const rest = `/bot${PLACEHOLDER}?text=/bot${PLACEHOLDER}`;
      const answer = await send(gate, `${API}/file/bot${sent}${rest}`);
      expect(origin.requests.at(-1).url).toBe(`/file/bot${SECRET}${rest}`);
      expect(answer.text).toBe(`/file/bot${PLACEHOLDER}${rest} `);
    }
  });

  test("no card, log line or audit row has the secret", async () => {
    const { gate, origin } = await start(telegram, "api.telegram.org", { asks: true });
    const json = { chat_id: 1, text: PLACEHOLDER };
    const told = await approve(gate, send(gate, `${API}/bot${PLACEHOLDER}/sendMessage`, { method: "POST", json }));
    expect(origin.requests).toMatchObject([{ url: `/bot${SECRET}/sendMessage` }]);
    expect(JSON.parse(origin.requests[0].body)).toEqual(json);
    expect(told).toContain(`/bot${PLACEHOLDER}/sendMessage`);
    expect(told).not.toContain(SECRET.slice(5));
  });

  test("a value is escaped, and a path that could be read otherwise is not filled", async () => {
    const { gate, origin } = await start(open, "api.shop.test");
    const arrives = async (path, headers = {}) => {
      expect((await send(gate, `https://api.shop.test${path}`, { headers })).status).toBe(200);
      return origin.requests.at(-1).url;
    };
    expect(await arrives(`/hooks/7/${PLACEHOLDER}/x`)).toBe("/hooks/7/a%2Fb%3Fc%2012345/x");
    for (const path of [`/hooks/8/${PLACEHOLDER}`, `/x/bot${PLACEHOLDER}`, `/bot${PLACEHOLDER}/%2e%2e/notes`])
      expect(await arrives(path)).toBe(path);
    expect(await arrives(`/bot${PLACEHOLDER}/x`, { "X-Original-URL": "/notes" })).toBe(`/bot${PLACEHOLDER}/x`);
  });

  test("a token of the sandbox's own is refused in every spelling, also for a user who has not connected", async () => {
    const { gate, origin } = await start(open, "api.shop.test");
    const paths = [`/bot${OWN}/x`, `/BOT${OWN}`, `/%62ot${OWN}`, `//bot${OWN}`, `/hooks/8/${OWN}`];
    paths.push(`/bot${PLACEHOLDER}/../bot${OWN}/x`, `/bot${OWN}${PLACEHOLDER}/x`);
    for (const resources of [
      open,
      openShop({ auth: { paths: ["/bot{token}", "/hooks/{id}/{token}"] }, perUser: true }),
    ]) {
      gate.apply(resources);
      for (const path of paths)
        expect.soft((await send(gate, `https://api.shop.test${path}`)).error, path).toBe(FOREIGN);
    }
    expect(origin.requests).toEqual([]);
    expect(JSON.stringify(gate.lines)).not.toContain(OWN);
  });
});

describe("in a body", () => {
  const SLACK = "https://slack.com/api/chat.postMessage";
  const MULTIPART = "multipart/form-data; boundary=b";
  const part = (name, value) => `--b\r\nContent-Disposition: form-data; name="${name}"\r\n\r\n${value}\r\n`;

  test("the field is filled in a form, in JSON and in a multipart body, and no other text is", async () => {
    const { gate, origin } = await startVendors(vendor("slack"), echo);
    for (const [type, bodyWith] of [
      [FORM, (token) => `text=${PLACEHOLDER}&my_token=${PLACEHOLDER}&token=${token}&b=%zz`],
      [FORM, (token) => `text=${"a".repeat(300_000)}&token=${token}`],
      [
        "application/json",
        (token) => `{"text": "é${PLACEHOLDER}", "a": {"token": "${PLACEHOLDER}"}, "token": "${token}"}`,
      ],
      [MULTIPART, (token) => `${part("text", PLACEHOLDER)}${part("token", token)}--b--\r\n`],
    ]) {
      for (const sent of [PLACEHOLDER, `xoxb-${PLACEHOLDER}`]) {
        const answer = await send(gate, SLACK, post(type, bodyWith(sent)));
        expect(`${origin.requests.at(-1).body}`).toBe(bodyWith(TOKEN));
        expect(answer.text).toContain(bodyWith("*".repeat(TOKEN.length)));
      }
    }
  });

  test("what another parser could take for text is not filled", async () => {
    const { gate, origin } = await startVendors(vendor("slack"));
    const token = part("token", PLACEHOLDER);
    for (const [type, body] of [
      [FORM, `{"text": "&token=${PLACEHOLDER}&"}`],
      [FORM, `text=a;token=${PLACEHOLDER}`],
      ["text/plain", `token=${PLACEHOLDER}`],
      ["application/json", JSON.stringify({ text: `{"token": "${PLACEHOLDER}"}`, blocks: [{ token: PLACEHOLDER }] })],
      [MULTIPART, `${part("text", "a").trimEnd()}${token}--b--\r\n`],
      [MULTIPART, `--b\r\nContent-Disposition: form-data; name="text"\r\n\r\n${token}--b--\r\n`],
      [MULTIPART, `${part("text", "a").replace("\r\n\r\n", "\r\nContent-Length: 999\r\n\r\n")}${token}--b--\r\n`],
      ["application/json", `{"a": "&text=", "token": "${PLACEHOLDER}"}`],
      [MULTIPART, `${part("channel", 'C1\n--b\nContent-Disposition: form-data; name="text"\n')}${token}--b--\r\n`],
      [MULTIPART, `${token.replace("\r\n\r\n", "\r\nContent-Type: text/plain; charset=utf-16le\r\n\r\n")}--b--\r\n`],
      [MULTIPART, `${part('token"; filename="a.txt', PLACEHOLDER)}--b--\r\n`],
    ]) {
      const before = origin.requests.length;
      await send(gate, SLACK, post(type, body));
      expect(origin.requests.slice(before).map((seen) => `${seen.body}`)).toEqual([body]);
    }
  });

  test("a file that is uploaded to a link is not filled", async () => {
    const link = JSON.stringify({ upload_url: "https://files.slack.com/upload/v1/abc" });
    const { gate, origin } = await startVendors(vendor("slack"), (_, response) =>
      response.writeHead(200, { "content-type": "application/json" }).end(link),
    );
    const { upload_url } = (
      await send(gate, "https://slack.com/api/files.getUploadURLExternal", post(FORM, "a=1"))
    ).json();
    await send(gate, upload_url, post(FORM, `token=${PLACEHOLDER}`));
    expect(origin.requests.at(-1)).toMatchObject({ url: "/upload/v1/abc", body: Buffer.from(`token=${PLACEHOLDER}`) });
  });

  test("only the place's actions are filled, and an approver sees the placeholder", async () => {
    const actions = [
      { id: "call", match: [{ path: "/call" }] },
      { id: "store", default: "ALWAYS", match: [{ path: "/files" }] },
    ];
    const auth = { body: [{ field: "auth.key", value: "Key {token}", actions: ["call"] }] };
    const { gate, origin } = await start(openShop({ auth, actions }).slice(0, 2), "api.shop.test", { asks: true });
    const call = (path, key) => send(gate, `https://api.shop.test${path}`, { method: "POST", json: { auth: { key } } });
    const told = await approve(gate, call("/call", `Key ${PLACEHOLDER}`));
    await call("/files", `Key ${PLACEHOLDER}`);
    expect((await call("/call", `Key ${OWN}`)).error).toBe(FOREIGN);
    expect(origin.requests.map(({ body }) => JSON.parse(body).auth.key)).toEqual([
      `Key ${TOKEN}`,
      `Key ${PLACEHOLDER}`,
    ]);
    expect(told).toContain(`Key ${PLACEHOLDER}`);
    expect(told).not.toContain(TOKEN);
  });
});

describe("on a WebSocket", () => {
  const GATEWAY = "https://gateway.discord.gg/?v=10&encoding=json";
  const discord = (token = TOKEN) => {
    const [app, rules] = example("chat-bots/discord.yaml");
    rules.spec.rules.push({ action: "*", policy: "ALWAYS" });
    return [secret("discord", { token }), app, rules];
  };
  async function connect() {
    const { gate, origin } = await start(discord(), "gateway.discord.gg");
    return { gate, origin: echoing(origin), socket: await openWebSocket(gate, GATEWAY) };
  }
  const identify = (token, op = 2) => ({ op, d: { token, properties: { token: PLACEHOLDER } }, token: PLACEHOLDER });

  test("the member is filled in the messages of its action alone, and its echo is masked", async () => {
    const { gate, origin, socket } = await connect();
    expect(JSON.parse(await socket.ask(identify(PLACEHOLDER)))).toEqual(identify("*".repeat(TOKEN.length)));
    await socket.ask(identify(PLACEHOLDER, 3));
    expect(origin.messages.map((text) => JSON.parse(text))).toEqual([identify(TOKEN), identify(PLACEHOLDER, 3)]);
    expect(JSON.stringify([gate.lines, gate.audited])).not.toContain(TOKEN);
  });

  test("a secret that is newer than the socket does not come back on it", async () => {
    const { gate, origin, socket } = await connect();
    gate.apply(discord("the-secret-after-a-rotation"));
    expect(JSON.parse(await socket.ask(identify(PLACEHOLDER)))).toEqual(identify("*".repeat(TOKEN.length)));
    await (await openWebSocket(gate, GATEWAY)).ask(identify(PLACEHOLDER));
    expect(origin.messages.map((text) => JSON.parse(text).d.token)).toEqual([TOKEN, "the-secret-after-a-rotation"]);
  });

  test("a token of the sandbox's own is refused, as is what could hide one", async () => {
    const { gate, origin } = await connect();
    expect((await openWebSocket(gate, GATEWAY.replace("json", "etf"))).error).toBe("policy_denied");
    const lax = discord();
    lax[2].spec.rules.shift();
    gate.apply(lax);
    for (const [message, code] of [
      [identify(OWN), FOREIGN],
      [identify(OWN, "2"), FOREIGN],
      [`{"op": 2, "d": {"token": "${PLACEHOLDER}", "T\\u006fken": "${OWN}"}}`, FOREIGN],
      [`{"op": 2, "d": {token: "${OWN}"}}`, "bad_request"],
      [{ ...identify(OWN), pad: "a".repeat(70_000) }, "bad_request"],
    ]) {
      const closed = await (await openWebSocket(gate, GATEWAY)).ask(message);
      expect.soft(closed).toMatchObject({ code: 1008, reason: expect.stringContaining(code) });
    }
    expect((await openWebSocket(gate, GATEWAY.replace("/?", "/other?"))).text).toContain("needs a websocket match");
    expect(origin.messages).toEqual([]);
  });

  test("a subprotocol is filled in place of the header, and may be the one that the origin chooses", async () => {
    const auth = { headers: { Authorization: "Bearer {token}" }, subprotocol: "key.{token}" };
    const { gate, origin } = await start(openShop({ auth, placeholder: `sk-${PLACEHOLDER}` }), "api.shop.test");
    echoing(origin, undefined, { handleProtocols: (offered) => [...offered].at(-1) });
    const open = (...protocols) => openWebSocket(gate, "https://api.shop.test/", { protocols });
    for (const offer of [`key.${PLACEHOLDER}`, `key.sk-${PLACEHOLDER}`]) {
      expect((await open(`chat.${PLACEHOLDER}`, offer)).client.protocol).toBe(offer);
      const { headers } = origin.peers.at(-1).request;
      expect(headers["sec-websocket-protocol"]).toBe(`chat.${PLACEHOLDER}, key.${TOKEN}`);
      expect(headers.authorization).toBeUndefined();
    }
    await open("chat");
    expect(origin.peers.at(-1).request.headers.authorization).toBe(`Bearer ${TOKEN}`);
    expect((await open(`key.${OWN}`)).error).toBe(FOREIGN);
  });
});

test.each([
  ["anthropic", "sk-ant-api03-0123456789", "Bearer sk-ant-api03-0123456789", "sk-ant-api03-0123456789"],
  ["anthropic", "sk-ant-oat01-0123456789", "Bearer sk-ant-oat01-0123456789", undefined],
  ["linear", "lin_api_0123456789", "lin_api_0123456789", PLACEHOLDER],
  ["linear", "lin_oauth_0123456789", "Bearer lin_oauth_0123456789", PLACEHOLDER],
])("%s gets %s in the headers of its kind", async (provider, access_token, authorization, key) => {
  const { gate, origin } = await startVendors([secret(provider, { access_token }), ...vendor(provider).slice(1)]);
  const url = provider === "linear" ? "https://api.linear.app/upload" : "https://api.anthropic.com/v1/models";
  await send(gate, url, { headers: { "X-Api-Key": PLACEHOLDER } });
  const { headers } = origin.requests[0];
  expect([headers.authorization, headers["x-api-key"]]).toEqual([authorization, key]);
});

test("a sandbox's variables hold each app's placeholder", () => {
  const { cluster, namespaces } = compile(["slack", "github", "openai"].flatMap((provider) => vendor(provider)));
  const files = { proxyUrl: "http://gate:3128", caFile: "ca.pem", bundleFile: "bundle.pem" };
  expect(sandboxEnvironment({ ...files, sandbox: { labels: {} }, cluster, namespace: namespaces[0] })).toMatchObject({
    SLACK_BOT_TOKEN: `xoxb-${PLACEHOLDER}`,
    GH_ENTERPRISE_TOKEN: PLACEHOLDER,
    CODEX_API_KEY: PLACEHOLDER,
  });
});

test.each([
  [{ paths: ["bot{token}"] }, "a path starts with /"],
  [{ paths: ["/bot{token}/"] }, "whole segments"],
  [{ paths: ["/bot"] }, "nothing here is filled"],
  [{ subprotocol: "bearer, {token}" }, "no space or comma"],
  [{ body: [{ field: "token", value: "{token}", actions: ["login"] }] }, 'no action "login"'],
  [{ headers: { A: "{token}" }, variants: [{ prefix: "a", headers: { Host: "{token}" } }] }, "cannot carry"],
  [{ aws: {}, paths: ["/{token}"] }, "aws goes with neither"],
])("the auth %j closes its app, and says why", (auth, message) => {
  const { diagnostics, namespaces } = compile(openShop({ auth }));
  expect(diagnostics.map((any) => any.message).join()).toContain(message);
  expect(namespaces[0].targets[0].closed).toBeDefined();
});
