// A budget of tokens, against clients that try to escape the count and one that only wants to work.
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { explanationOf } from "../../../cli/explain/explanation.ts";
import { realise } from "../../../cli/explain/sample.ts";
import { tracer } from "../../../cli/explain/trace.ts";
import { parseManifests } from "../../../cli/manifests/load.ts";
import { memoryCounts } from "../../../lib/leases/memory-counts.ts";
import { closed, openHttp2, openTls, send, start } from "../../support/client.ts";
import { compile, policy, resource, shop } from "../../support/gate.ts";
import {
  ANSWERS,
  ANTHROPIC,
  CHAT,
  GEMINI,
  REALTIME_EVENTS,
  RESPONSE_EVENTS,
  RESPONSES,
  recordAfter,
  textOf,
  typeOf,
  USED,
} from "../../support/models.ts";
import { startVendors, vendor } from "../../support/vendors.ts";
import { echoing, openWebSocket } from "../../support/web-socket.ts";

const under = (tokens, more = {}) =>
  ["anthropic", "openai", "gemini"].flatMap((name) => [
    ...vendor(name).slice(0, 2),
    policy(
      [{ action: "*", policy: "ALWAYS", rateLimit: { tokens, perSeconds: 86_400, ...more } }],
      { targetRef: { kind: "ExternalApp", name } },
      name,
    ),
  ]);
const answering = (answer) => (_, response) => response.writeHead(200, typeOf(answer)).end(textOf(answer));
const post = (gate, url, json = { max_tokens: 10 }) => send(gate, url, { method: "POST", json });
/** Each of the answers costs 220, so three begin under this. */
const THREE = 441;

/** How many calls pass, one after the other. */
async function passing(gate, url = ANTHROPIC) {
  for (let count = 0; count < 10; count++) {
    const { status, error } = await post(gate, url);
    if (error === "rate_limited") return count;
    expect(status).toBe(200);
  }
}

test("calls pass while any room is left, and errors and other requests cost nothing", async () => {
  let status = 529;
  const { gate } = await startVendors(under(THREE), (_, response) =>
    response.writeHead(status).end(textOf(ANSWERS.anthropic)),
  );
  for (status of [529, 400, 429, 307])
    expect((await post(gate, ANTHROPIC, { max_tokens: 64_000 })).status).toBe(status);
  status = 200;
  expect(await passing(gate)).toBe(3);
  expect((await post(gate, ANTHROPIC)).json().message).toMatch(/441 tokens .* used up/);
  expect((await post(gate, `${ANTHROPIC}/count_tokens`)).status).toBe(200);
});

test.for([
  ["before the head", 0, false],
  ["in the stream", 3, false],
  ["in the stream, over HTTP/2", 3, true],
])("a client that hangs up %s pays what the call used", async ([, sent, h2]) => {
  const answer = ANSWERS["anthropic, streamed"];
  const held = [];
  const { gate } = await startVendors(under(THREE), (seen, response) =>
    held.length > 0 ? answering(answer)(seen, response) : held.push(response),
  );
  const [host, body] = ["api.anthropic.com", '{"max_tokens": 1}'];
  const client = await (h2 ? openHttp2 : openTls)(gate, host);
  const request = h2
    ? client.request({ ":method": "POST", ":path": "/v1/messages" }).on("error", () => {})
    : start(client, { method: "POST", path: "/v1/messages", host }).request;
  request.end(body);
  await expect.poll(() => held).toHaveLength(1);
  const [response] = held;
  for (const [name, value] of Object.entries(typeOf(answer))) response.setHeader(name, value);
  for (const event of answer.events.slice(0, sent)) response.write(event);
  if (sent > 0) await new Promise((resolve) => request.once("response", resolve));
  if (h2) request.close(8);
  await closed(h2 ? request : client.destroy());
  // This has a later turn than the hanging up.
  await send(gate, "http://tidegate.internal/");
  response.end(answer.events.slice(sent).join(""));
  expect(await recordAfter(gate, 0)).toMatchObject({ tokens: USED, detail: "client_left" });
  expect(await passing(gate)).toBe(2);
});

test("a stop ends a call that goes on at the origin after its client has hung up", async () => {
  const held = [];
  const { gate } = await startVendors(under(THREE), (_, response) => held.push(response));
  const host = "api.anthropic.com";
  const client = await openTls(gate, host);
  start(client, { method: "POST", path: "/v1/messages", host }).request.end('{"max_tokens": 1}');
  await expect.poll(() => held).toHaveLength(1);
  await closed(client.destroy());
  await send(gate, "http://tidegate.internal/");
  const ended = closed(held[0]);
  gate.sandboxes.put({ ...gate.sandbox, labels: { "tidegate.dev/stop": "true" } });
  await ended;
  expect(await recordAfter(gate, 0)).toMatchObject({ estimatedTokens: expect.any(Number) });
});

test("the gate asks for the usage of a stream, and a client that did not ask does not get it", async () => {
  const answer = ANSWERS["chat, streamed"];
  const { gate, origin } = await startVendors(under(1e6), ({ body }, response) => {
    const asked = JSON.parse(body).stream_options?.include_usage;
    const text = answer.events.filter((_, at) => asked || at !== 1).join("");
    response.writeHead(200, typeOf(answer));
    for (const piece of text.match(/.{1,90}/gs)) response.write(piece);
    response.end();
  });
  const padding = `"messages": [{"content": "${"é".repeat(50_000)}", "stream_options": {"include_usage": true}}]`;
  for (const [seen, [fields, asked, packed]] of [
    ['"stream": true'],
    ['"stream": 1, "stream_options": null'],
    ['"stream_options" : {"include_usage": false, "other": "é"} , "\\u0073tream": true'],
    [`${padding}, "stream": true`, false, true],
    ['"stream": true, "stream_options": {"include_usage": true}', true],
  ].entries()) {
    const [json, headers] = [
      ` {${fields}}`,
      { "content-type": "application/json", ...(packed && { "content-encoding": "gzip" }) },
    ];
    const { text } = await send(gate, CHAT, { method: "POST", headers, body: packed ? gzipSync(json) : json });
    const own = JSON.parse(json);
    const expected = { ...own, stream_options: { ...own.stream_options, include_usage: true } };
    expect(JSON.parse(origin.requests[seen].body)).toEqual(expected);
    expect(text).toBe(answer.events.filter((_, at) => asked || at !== 1).join(""));
    expect((await recordAfter(gate, seen)).tokens).toEqual(USED);
  }
});

test("what could not be counted is refused, and explain agrees", async () => {
  const resources = under(1e6);
  const { gate, origin } = await startVendors(resources, answering(ANSWERS.chat));
  const manifests = parseManifests([
    { name: "a.yaml", text: resources.map((any) => JSON.stringify(any)).join("\n---\n") },
  ]);
  const trace = tracer(manifests);
  const generate = `${GEMINI}:generateContent`;
  for (const [url, body, header] of [
    [`${ANTHROPIC}/batches`, "{}"],
    ["https://api.anthropic.com/v1/sessions", "{}"],
    ["https://api.openai.com/v1/batches", "{}"],
    ["https://api.openai.com/v1/threads/t/runs", "{}"],
    ["https://api.openai.com/v1/new-endpoint", "{}"],
    [`${GEMINI}:batchGenerateContent`, "{}"],
    [RESPONSES, '{"background": true}'],
    [RESPONSES, `{"input": "${"x".repeat(200_000)}", "background": "yes"}`],
    [RESPONSES, '{"background": true, "background": false}'],
    [RESPONSES, '{"Background": true}'],
    [CHAT, '{"stream": true, "STREAM_OPTIONS": {"include_usage": true}}'],
    [generate, "{contents: []}"],
    [`${generate}?%24Fields=candidates`, "{}"],
    [`${generate}?alt=proto`, "{}"],
    [generate, "{}", ["X-Goog-FieldMask", "candidates"]],
  ]) {
    const headers = [["Content-Type", "application/json"], ...(header ? [header] : [])];
    const reply = await send(gate, url, { method: "POST", headers, body });
    expect([reply.status, reply.json().message], url + body.slice(0, 60)).toEqual([
      403,
      expect.stringMatching(/is not known/),
    ]);
    const sent = realise({ method: "POST", url, headers, data: body });
    expect(explanationOf(manifests, trace(sent, { namespace: "team-a" })).detail).toBe("uncountable");
  }
  expect(origin.requests).toEqual([]);
  expect((await post(gate, RESPONSES, { background: false, metadata: { background: true } })).status).toBe(200);
});

test("with over: ASK a person may let a batch through", async () => {
  const { gate } = await startVendors(under(1e6, { over: "ASK" }), answering({ json: {} }), { asks: true });
  const reply = post(gate, `${ANTHROPIC}/batches`);
  await expect.poll(() => gate.approvals("pending")).toHaveLength(1);
  const [approval] = await gate.approvals("pending");
  expect(approval.card.notes.join()).toMatch(/reported later, or never/);
  await gate.decide(approval, { decision: "APPROVED" });
  expect((await reply).status).toBe(200);
});

test("an answer without a report costs the reservation, and an error in a stream only the input", async () => {
  let answer: (response) => void;
  const { gate } = await startVendors(under(320_000), (_, response) => answer(response));
  const { events } = ANSWERS["anthropic, streamed"];
  const stream = (response) => response.writeHead(200, typeOf({ events }));
  for (const [seen, [max_tokens, status, estimatedTokens, next]] of [
    [1, 502, 10_000, (response) => response.writeHead(200, { "content-encoding": "dcz" }).end("?")],
    [50_000, 200, 50_005, (response) => response.end("{}")],
    [50_000, 0, 50_005, (response) => stream(response).write(events[0], () => response.destroy())],
    [50_000, 200, 5, (response) => stream(response).end('data: {"type": "error", "error": {}}\n\n')],
  ].entries()) {
    answer = next;
    const reply = await post(gate, ANTHROPIC, { max_tokens }).catch(() => ({ status: 0 }));
    if (status) expect(reply.status).toBe(status);
    expect((await recordAfter(gate, seen)).estimatedTokens).toBe(estimatedTokens);
  }
});

/** Starts the calls at once. The origin answers none until the gate has let through all that it will. */
async function atOnce(tokens, calls, json, usage, expected) {
  const held = [];
  const end = (response) => response.end(JSON.stringify({ usage }));
  let holding = true;
  const { gate, origin } = await startVendors(under(tokens), (_, response) =>
    holding ? held.push(response) : end(response),
  );
  const replies = Promise.all(Array.from({ length: calls }, () => post(gate, ANTHROPIC, json)));
  await expect.poll(() => [held.length, gate.plane.limits.held.requests.total]).toEqual([expected, calls]);
  holding = false;
  held.forEach(end);
  const statuses = (await replies).map(({ status }) => status);
  expect(origin.requests).toHaveLength(statuses.filter((status) => status === 200).length);
  return origin.requests.length;
}

test("many calls at once overshoot by less than one, if they stay within their reservations", async () => {
  expect(await atOnce(100_000, 12, { max_tokens: 30_000 }, { input_tokens: 5, output_tokens: 30_000 }, 4)).toBe(4);
});

test("and by 32 at most, however much input they hide", async () => {
  expect(await atOnce(64_000, 40, { max_tokens: 1 }, { input_tokens: 1e6, output_tokens: 1 }, 32)).toBe(32);
});

test("a coding agent's parallel calls wait for each other, and none is refused", async () => {
  const json = { max_tokens: 128_000, messages: [{ role: "user", content: "word ".repeat(80_000) }] };
  const usage = { input_tokens: 500, cache_read_input_tokens: 100_000, output_tokens: 800 };
  expect(await atOnce(1_000_000, 6, json, usage, 5)).toBe(6);
});

test("a WebSocket's calls count, and neither nonsense nor closing gives a reservation back", async () => {
  const { gate, origin } = await startVendors(under(THREE), answering(ANSWERS.responses));
  const say = (peer, events) => events.map((event) => peer.send(JSON.stringify(event)));
  echoing(origin, (data, peer) => {
    const { type, model } = JSON.parse(data);
    if (type !== "response.create" || model === "none") say(peer, [{ type: "error", error: {} }]);
    else if (model !== "slow") say(peer, RESPONSE_EVENTS);
  });
  const { client, ask } = await openWebSocket(gate, RESPONSES);
  const create = (model, max_output_tokens) => JSON.stringify({ type: "response.create", model, max_output_tokens });
  await ask(create("none"));
  expect(await recordAfter(gate, 0)).not.toHaveProperty("estimatedTokens");
  client.send(create("quick"));
  expect((await recordAfter(gate, 1)).tokens).toEqual(USED);
  client.send(create("slow", 100));
  client.send("{}");
  await recordAfter(gate, 2);
  await expect.poll(() => origin.messages).toHaveLength(4);
  client.close();
  await recordAfter(gate, 4);
  expect(gate.audited.flatMap(({ estimatedTokens }) => estimatedTokens ?? [])).toEqual([117]);
  expect(await passing(gate, RESPONSES)).toBe(1);
});

test("answers that Realtime begins by itself count, until more speech is refused", async () => {
  const { gate, origin } = await startVendors(under(THREE));
  echoing(origin, (_, peer) => REALTIME_EVENTS.map((event) => peer.send(JSON.stringify(event))));
  const { ask, next } = await openWebSocket(gate, "https://api.openai.com/v1/realtime");
  const speak = () => ask({ type: "input_audio_buffer.append" });
  for (const _ of [1, 2, 3])
    expect([await speak(), await next()]).toEqual(REALTIME_EVENTS.map((any) => JSON.stringify(any)));
  expect(JSON.parse(await speak()).error.code).toBe("rate_limited");
});

test("speech does not reach the database piece by piece", async () => {
  const real = memoryCounts();
  let reads = 0;
  const counts = { ...real, read: (ids) => ++reads && real.read(ids) };
  const { gate, origin } = await startVendors(under(1e6), undefined, { counts });
  echoing(origin);
  const { ask } = await openWebSocket(gate, "https://api.openai.com/v1/realtime");
  for (let piece = 0; piece < 200; piece++) await ask({ type: "input_audio_buffer.append" });
  expect(origin.messages).toHaveLength(200);
  expect(reads).toBeLessThan(100);
});

test("a tenant's own usage does not lower what the platform's budget counts", async () => {
  const rules = [{ action: "*", policy: "ALWAYS", rateLimit: { tokens: THREE, perSeconds: 86_400 } }];
  const floor = resource("ClusterActionPolicy", "models", { provider: "anthropic", rules });
  const usage = [{ for: ["*"], at: "usage", output: "output_tokens" }];
  const { gate } = await startVendors([floor, ...vendor("anthropic", { usage })], answering(ANSWERS.anthropic));
  expect(await passing(gate)).toBe(3);
});

test("a budget that could count nothing is an error", () => {
  const rules = [{ action: "orders.read", policy: "ALWAYS", rateLimit: { tokens: 5, perSeconds: 60 } }];
  expect(JSON.stringify(compile([...shop(), policy(rules)]).diagnostics)).toMatch(/no token would be counted/);
});
