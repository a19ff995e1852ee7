// What the gate does with an MCP server's replies, against servers that write each byte as the test says.

import { brotliCompressSync, createGzip, gzipSync } from "node:zlib";
import { sql } from "kysely";
import { describe, expect, test, vi } from "vitest";
import { revokeGrant } from "../../../lib/approvals/grants.ts";
import { deleteSession, putSession } from "../../../lib/approvals/sessions.ts";
import { openTls, readUntil, send, start } from "../../support/client.ts";
import { crm, resource, sandbox, startGate, TOKEN } from "../../support/gate.ts";
import { startOrigin } from "../../support/origin.ts";

const URL_ = "https://mcp.crm.test/mcp";
const RULES = [{ action: "delete_*", policy: "DENY" }];
const JSON_TYPE = { "Content-Type": "application/json" };
const SSE = { "Content-Type": "text/event-stream" };

async function setUp(answer, { resources = crm(RULES), asks = false } = {}) {
  const origin = await startOrigin(answer);
  const options = { origins: { "mcp.crm.test": origin }, asks };
  const gate = await startGate(resources, options);
  return { origin, gate, replica: () => startGate(resources, { ...options, twin: gate }) };
}

const replying =
  (headers, body, status = 200) =>
  (_, response) =>
    response.writeHead(status, headers).end(body);
const event = (data) => `event: message\ndata: ${data}\n\n`;

async function openStream(gate, path = "/mcp") {
  const { request, response } = start(await openTls(gate, "mcp.crm.test"), { path, host: "mcp.crm.test" });
  request.end();
  return (await response).on("error", () => {});
}

describe("tools/list", () => {
  const ASK = { jsonrpc: "2.0", id: 1, method: "tools/list" };
  const FIND = '{"name":"find_é","inputSchema":{"maximum":9223372036854775807}}';
  const LIST = `{"id":1,"result":{"tools":[{"name":"delete_all"},${FIND}],"nextCursor":"c","cacheScope":"public"}}`;
  const FILTERED = `{"id":1,"result":{"tools":[${FIND}],"nextCursor":"c","cacheScope":"private"}}`;
  const NOTE = '{"method":"notifications/message"}';
  const FAILED = '{"id":1,"error":{"code":-32603,"message":"no"}}';
  const list = async (answer, { json = ASK, ...options } = {}) =>
    send((await setUp(answer)).gate, URL_, { method: "POST", json, ...options });

  test.each([
    ["JSON", JSON_TYPE, LIST, FILTERED],
    ["JSON with a byte order mark", JSON_TYPE, `\ufeff${LIST}`, FILTERED],
    ["gzip", { ...JSON_TYPE, "Content-Encoding": "gzip" }, gzipSync(LIST), FILTERED],
    ["the server's own error", JSON_TYPE, FAILED, FAILED],
    ["events in brotli", { ...SSE, "Content-Encoding": "br" }, brotliCompressSync(event(LIST)), event(FILTERED)],
    ["a notification before the result", SSE, event(NOTE) + event(LIST), event(NOTE) + event(FILTERED)],
    [
      "a type with a character set",
      { "Content-Type": "Text/Event-Stream; charset=utf-8" },
      event(LIST),
      event(FILTERED),
    ],
    ["CRLF, two data lines and no type", SSE, `data:${LIST.replace(",", ",\r\ndata:")}\r\n\r\n`, event(FILTERED)],
    [
      "a stream that ends early, to be resumed",
      SSE,
      ": hi\n\nretry: 5\nid: 9\ndata:\n\n",
      ": hi\n\nretry: 5\nevent: message\nid: 9\ndata: \n\n",
    ],
  ])("%s", async (_, headers, body, expected) => {
    const reply = await list(replying(headers, body));
    expect([reply.status, reply.headers["content-encoding"], reply.text]).toEqual([200, undefined, expected]);
  });

  test.each([0, 20_000])("a list that is too deep is withheld, beside %i spaces", async (spaces) => {
    const deep = LIST.replace("9223372036854775807", "[".repeat(64) + "]".repeat(64)) + " ".repeat(spaces);
    expect((await list(replying(JSON_TYPE, deep))).error).toBe("upstream_error");
  });

  test("a batch over HTTP/2, whose other replies stay as they are", async () => {
    const other = '{"id":2, "result":{"content":[],"tools":[{"name":"delete_all"}]}}';
    const json = [ASK, { id: 2, method: "ping" }];
    expect((await list(replying(JSON_TYPE, `[${other},${LIST}]`), { json, h2: true })).text).toBe(
      `[${other},${FILTERED}]`,
    );
  });

  test("an HTTP error passes", async () => {
    expect(await list(replying({}, "sign in", 401))).toMatchObject({ status: 401, text: "sign in" });
  });

  const endless = (start) =>
    gzipSync(Buffer.concat([Buffer.from(start), Buffer.alloc(33 * 2 ** 20, "x")]), { level: 1 });

  test.each([
    ["broken JSON", JSON_TYPE, () => LIST.slice(0, -1)],
    ["events labelled as JSON", JSON_TYPE, () => event(LIST)],
    ["a result that is no list", JSON_TYPE, () => '{"id":1,"result":{"tools":{"0":{"name":"delete_all"}}}}'],
    ["an unknown encoding", { "Content-Encoding": "compress" }, () => LIST],
    ["no body", JSON_TYPE, () => ""],
    ["more than the limit", { "Content-Encoding": "gzip" }, () => endless('{"id":"')],
  ])("%s is an error", async (_, headers, body) => {
    expect(await list(replying(headers, body()))).toMatchObject({ status: 502, error: "upstream_error" });
  });

  test.each([
    ["bare JSON labelled as events", SSE, () => LIST],
    ["a broken event", SSE, () => `id: 1\n${event(LIST.slice(0, -1))}`],
    ["an event over the limit", { ...SSE, "Content-Encoding": "gzip" }, () => endless("data: ")],
  ])("%s is an error event, and no empty list", async (_, headers, body) => {
    const [, data] = /^event: message\ndata: (.*)\n\n$/.exec((await list(replying(headers, body()))).text);
    expect(JSON.parse(data)).toMatchObject({ id: 1, error: { data: { error: "upstream_error" } } });
  });

  test("a GET's headers come at once, and a resumed list is filtered event by event, even compressed and cut anywhere", async () => {
    const gzip = createGzip();
    const { gate } = await setUp((_, response) => {
      response.writeHead(200, { ...SSE, "Content-Encoding": "gzip" }).flushHeaders();
      gzip.pipe(response);
    });
    const stream = await openStream(gate);
    for (const [sent, expected] of [
      [NOTE, NOTE],
      [LIST, FILTERED],
    ]) {
      for (const byte of Buffer.from(event(sent)))
        await new Promise((done) => gzip.write(Buffer.of(byte), () => gzip.flush(done)));
      expect(Buffer.from(await readUntil(stream, /\n\n$/), "latin1").toString()).toBe(event(expected));
    }
  });

  test("the credential does not come back in a list", async () => {
    const reply = await list(replying(JSON_TYPE, LIST.replace('"c"', `"${TOKEN}"`)));
    expect([reply.text.includes(TOKEN), reply.json().result.tools.length]).toEqual([false, 1]);
  });
});

describe("the endpoint of HTTP+SSE", () => {
  const PING = { method: "POST", json: { jsonrpc: "2.0", id: 1, method: "ping" } };
  const naming =
    (endpoint) =>
    ({ method }, response) =>
      method === "GET"
        ? response.writeHead(200, SSE).write(`event: endpoint\ndata: ${endpoint}\n\n`)
        : response.writeHead(202).end();
  const linkIn = async (stream) => `https://mcp.crm.test${/data: (.*)\n\n/.exec(await readUntil(stream, /\n\n/))[1]}`;

  test("only the link reaches it, and only for the sandbox and the URL that opened the stream", async () => {
    const { gate, origin } = await setUp(naming(`https://mcp.crm.test/messages/?key=${TOKEN}`));
    gate.sandboxes.put(sandbox({ addresses: ["127.0.0.2"] }));
    const link = await linkIn(await openStream(gate, "/mcp?project=1"));
    expect(link).toMatch(/^https:\/\/mcp.crm.test\/mcp\?project=1&tidegate-stream=[\w-]+$/);
    await send(gate, link, PING);
    await send(gate, link, { ...PING, from: "127.0.0.2" });
    await send(gate, link.replace("project=1", "project=2"), PING);
    expect(origin.requests.slice(1).map(({ url }) => url.replace(/(?<=mcp)\?.*/, ""))).toEqual([
      `/messages/?key=${TOKEN}`,
      "/mcp",
      "/mcp",
    ]);
    expect(origin.requests[1].headers["mcp-session-id"]).toBeUndefined();
    expect((await send(gate, "https://mcp.crm.test/messages/", PING)).error).toBe("credential_error");

    gate.apply([resource("ExternalApp", "other", { urls: ["https://mcp.crm.test/other"] })]);
    expect([(await send(gate, link, PING)).error, origin.requests.length]).toEqual(["bad_request", 4]);
  });

  test.each(["https://a.test/messages", "//a.test/messages", "http://mcp.crm.test/messages", "/admin"])(
    "%s ends the stream",
    async (endpoint) => {
      const admin = resource("MCPServer", "admin", { url: "https://mcp.crm.test/admin" });
      const { gate } = await setUp(naming(endpoint), { resources: [...crm(), admin] });
      await expect(send(gate, URL_)).rejects.toThrow();
      expect(gate.lines).toContainEqual(expect.objectContaining({ event: "mcp_endpoint_refused", target: "crm" }));
    },
  );

  const PAY = { method: "POST", json: { id: 1, method: "tools/call", params: { name: "pay" } } };
  const pending = (gate) => vi.waitUntil(async () => (await gate.approvals("pending"))[0], 20_000);

  test("a waiting call is accepted at once, is withdrawn with its stream, and is retried on a new one", async () => {
    const { gate, origin, replica } = await setUp(naming("/messages"), { asks: true });
    const stream = await openStream(await replica());
    expect((await send(gate, await linkIn(stream), PAY)).status).toBe(202);
    const approval = await pending(gate);
    stream.destroy();
    await expect.poll(gate.records).toMatchObject([{ action: "pay", detail: "cancelled" }]);
    await gate.decide(approval, { decision: "APPROVED" });
    await send(gate, await linkIn(await openStream(gate)), { ...PAY, h2: true });
    await expect.poll(gate.records).toContainEqual(expect.objectContaining({ reason: "approved", status: 202 }));
    expect(origin.requests.map(({ method }) => method)).toEqual(["GET", "GET", "POST"]);
  });

  test("a server that refuses the POST of an approved call does not leave the client waiting", async () => {
    const answer = (seen, response) =>
      (seen.method === "GET" ? naming("/messages") : replying({}, "gone", 404))(seen, response);
    const { gate } = await setUp(answer, { asks: true });
    const stream = await openStream(gate);
    await send(gate, await linkIn(stream), PAY);
    await gate.decide(await pending(gate), { decision: "APPROVED" });
    expect(await readUntil(stream, /\n\n/)).toMatch(/^event: message\ndata: .*"id":1,.*status 404/);
  });
});

describe("input_required", () => {
  const ANSWER = { requestState: "round-1", inputResponses: { confirm: { action: "accept" } } };
  let id = 0;
  const pay = (gate, params = {}, options = {}) =>
    send(gate, URL_, {
      method: "POST",
      json: {
        jsonrpc: "2.0",
        id: ++id,
        method: "tools/call",
        params: { name: "pay", arguments: { amount: 5 }, ...params },
      },
      ...options,
    });

  /** Asks twice, and then completes. */
  const asking =
    (write) =>
    ({ body }, response) => {
      const { id, params } = JSON.parse(body);
      const requestState = params.requestState ? "round-2" : "round-1";
      const result =
        params.requestState === "round-2"
          ? { resultType: "complete" }
          : { resultType: "input_required", requestState, inputRequests: { confirm: {} } };
      write(response, JSON.stringify({ id, result }));
    };
  const inJson = (response, text) => response.writeHead(200, JSON_TYPE).end(text);

  /** Gives the request's reply, or the refusal that follows if a person is asked and says `decision`. */
  async function settled(gate, request, decision = "REJECTED") {
    let reply: unknown;
    void request.then((whole) => (reply = whole));
    await vi.waitUntil(
      async () => {
        for (const approval of await gate.approvals("pending")) await gate.decide(approval, { decision });
        return reply;
      },
      { timeout: 20_000, interval: 10 },
    );
    return reply;
  }

  test.each([
    ["asks again and again allows one continuation", 1, 3, 1],
    ["asks 1,001 questions allows none", 1001, 1, 0],
  ])("a reply that %s", async (_, questions, repeats, allowed) => {
    const inputRequests = { ...Array(questions).fill({}) };
    const answer = ({ body }, response) => {
      const result = { resultType: "input_required", requestState: "again", inputRequests };
      response.writeHead(200, SSE).end(event(JSON.stringify({ id: JSON.parse(body).id, result })).repeat(repeats));
    };
    const { gate } = await setUp(answer, { asks: true });
    await settled(gate, pay(gate), "APPROVED");
    const [{ id: approval }] = await gate.approvals();
    const { rows } = await sql`select 1 from mcp_continuations where approval_id = ${approval}`.execute(gate.store.db);
    expect(rows).toHaveLength(allowed);
  });

  test("a continuation asks anew once the grant behind its call is revoked", async () => {
    const { gate } = await setUp(asking(inJson), { asks: true });
    const reply = pay(gate);
    const card = await vi.waitUntil(async () => (await gate.approvals("pending"))[0], 20_000);
    const { approval } = await gate.decide(card, "session-grant");
    await reply;
    await revokeGrant(gate.store, gate.uidOf(), approval.grant);
    expect((await settled(gate, pay(gate, ANSWER))).text).toContain("user_rejected");
  });

  test.each([
    ["JSON", inJson],
    [
      "compressed events",
      (response, text) => response.writeHead(200, { ...SSE, "Content-Encoding": "gzip" }).end(gzipSync(event(text))),
    ],
  ])("one approval covers each round, on any replica, in %s", async (_, write) => {
    const { gate, replica } = await setUp(asking(write), { asks: true });
    const other = await replica();
    await settled(gate, pay(gate), "APPROVED");
    expect((await settled(gate, pay(other, ANSWER))).text).toContain("round-2");
    expect((await settled(gate, pay(gate, { ...ANSWER, requestState: "round-2" }))).text).toContain('"complete"');
    const approvals = await gate.approvals();
    expect(approvals).toHaveLength(1);
    expect(other.records()).toMatchObject([{ approval: approvals[0].id, decision: "APPROVED" }]);
  });

  test("anything but the continuation that the server asked for is a new question, and that passes once", async () => {
    const { gate, origin, replica } = await setUp(asking(inJson), { asks: true });
    const other = await replica();
    gate.sandboxes.put(sandbox({ addresses: ["127.0.0.2"] }));
    const outcome = async (...request) => (await settled(gate, pay(gate, ...request))).error;
    expect(await outcome(ANSWER)).toBe("user_rejected");
    await settled(gate, pay(gate), "APPROVED");
    for (const request of [
      [{}],
      [{ ...ANSWER, requestState: "round-2" }],
      [{ ...ANSWER, requestState: undefined }],
      [{ ...ANSWER, name: "refund" }],
      [{ ...ANSWER, arguments: { amount: 5000 } }],
      [{ ...ANSWER, inputResponses: { unasked: {} } }],
      [ANSWER, { headers: { "X-Account": "other" } }],
      [ANSWER, { from: "127.0.0.2" }],
    ]) {
      expect(await outcome(...request), JSON.stringify(request)).toBe("user_rejected");
    }
    gate.apply(crm([{ action: "pay", policy: "ASK", grantable: false }]));
    expect(await outcome(ANSWER)).toBe("user_rejected");
    gate.apply(crm([{ action: "pay", policy: "DENY" }]));
    expect(await outcome(ANSWER)).toBe("policy_denied");
    gate.apply(crm(RULES));

    const race = await settled(gate, Promise.all([gate, other, gate, other].map((replica) => pay(replica, ANSWER))));
    expect([race.filter(({ error }) => !error).length, origin.requests.length]).toEqual([1, 2]);
  });

  test("a continuation ends with its session", async () => {
    const { gate, origin } = await setUp(asking(inJson), { asks: true });
    const tagged = { headers: { "X-Tidegate-Session": "chat" } };
    await putSession(gate.store.db, gate.uidOf(), {
      id: "chat",
      user: "ada@example.com",
      preApproved: [],
      expiresAt: null,
    });
    await settled(gate, pay(gate, {}, tagged), "APPROVED");
    await deleteSession(gate.store.db, gate.uidOf(), "chat");
    expect([(await pay(gate, ANSWER, tagged)).error, origin.requests.length]).toEqual(["no_active_session", 1]);
  });

  test.each([JSON_TYPE, SSE])("a long result of an approved call arrives whole as %j", async (headers) => {
    const body = event("x".repeat(3 * 2 ** 20));
    const { gate } = await setUp(replying(headers, body), { asks: true });
    expect((await settled(gate, pay(gate), "APPROVED")).text === body).toBe(true);
  });
});
