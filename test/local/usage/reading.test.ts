// The tokens that an origin reports reach the record, with or without a budget.
import { once } from "node:events";
import { createGzip } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Picker, placesOf } from "../../../lib/json/pick.ts";
import { usagesOf } from "../../../lib/policy/match/catalog.ts";
import { Reading } from "../../../lib/usage/reading.ts";
import { openTls, send, start } from "../../support/client.ts";
import { CODINGS } from "../../support/codings.ts";
import { compile, resource, startGate } from "../../support/gate.ts";
import { ANSWERS, REALTIME_EVENTS, RESPONSE_EVENTS, recordAfter, textOf, typeOf, USED } from "../../support/models.ts";
import { startOrigin } from "../../support/origin.ts";
import { startVendors, vendor } from "../../support/vendors.ts";
import { echoing, openWebSocket } from "../../support/web-socket.ts";

const APPS = ["anthropic", "openai", "gemini"].flatMap((provider) => vendor(provider));
const MESSAGES = usagesOf({ provider: "anthropic" }).find(({ parts }) => parts);
const bytesOf = (text) => Buffer.from(text).toString("latin1");

test("the picker finds what JSON.parse finds, wherever the text is cut", () => {
  const key = fc.constantFrom("usage", "message", 'us"age\\', "é");
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 4 },
      fc.string({ unit: fc.constantFrom(...'"\\{}[]:,é', '"usage":') }),
      fc.integer(),
      fc.array(tie("value"), { maxLength: 3 }),
      fc.dictionary(key, tie("value"), { maxKeys: 4, noNullPrototype: true }),
    ),
  }));
  const property = fc.property(
    fc.dictionary(key, value),
    fc.integer({ min: 1, max: 40 }),
    fc.nat(2),
    (any, size, gap) => {
      const text = bytesOf(JSON.stringify(any, null, gap));
      const found = {};
      const picker = new Picker(placesOf(["usage", "message.usage"]), (place, written, end) => {
        expect(text.slice(end - written.length, end)).toBe(written);
        found[place] = JSON.parse(Buffer.from(written, "latin1").toString());
      });
      for (let at = 0; at < text.length; at += size) picker.push(text.slice(at, at + size));
      expect(found).toEqual({ usage: any.usage, "message.usage": any.message?.usage });
      expect([picker.complete, picker.doubtful]).toEqual([true, false]);
    },
  );
  fc.assert(property, { numRuns: 1000 });
});

test("a stream gives the same tokens wherever it is cut, and only data counts", () => {
  const other =
    ': {"usage": {"output_tokens": 7000}}\n\nid: {"\ndata: {"x":\ndata: {"usage": {"output_tokens": 8000}}\ndata: }\n\n';
  for (const end of ["\n", "\r\n"]) {
    const text = bytesOf((other + textOf(ANSWERS["anthropic, streamed"]) + other).replaceAll("\n", end));
    for (let size = 1; size <= text.length; size += size < 200 ? 1 : 97) {
      const reading = new Reading(MESSAGES);
      const read = reading.events();
      for (let at = 0; at < text.length; at += size) read(text.slice(at, at + size));
      expect([size, reading.tokens, reading.model]).toEqual([size, USED, "m-1"]);
    }
  }
});

test("of counts that every event repeats, the last hold", () => {
  const usage = usagesOf({ provider: "gemini" }).find(({ at }) => at);
  const [first, last] = ANSWERS["gemini, streamed"].events;
  const text = bytesOf(first.repeat(30) + last);
  for (const size of [7, 500, bytesOf(first).length, 3000, text.length]) {
    const reading = new Reading(usage);
    const read = reading.events();
    for (let at = 0; at < text.length; at += size) read(text.slice(at, at + size));
    expect([size, reading.tokens]).toEqual([size, USED]);
  }
});

test("a compaction counts, and nonsense does not", () => {
  const read = (answer) => {
    const reading = new Reading(MESSAGES);
    reading.json()(JSON.stringify(answer));
    return reading;
  };
  const turn = { input_tokens: 10, output_tokens: 5 };
  const iterations = [{ type: "compaction", input_tokens: 900, output_tokens: 70 }, turn];
  expect(read({ usage: { ...turn, iterations } }).tokens).toEqual({ input: 910, cached: 0, output: 75 });
  const odd = read({ model: "a\u001b[2J b", usage: { input_tokens: -5, output_tokens: 1e300, iterations: [null, 1] } });
  expect([odd.model, odd.tokens]).toEqual(["other", { input: 0, cached: 0, output: 1e9 }]);
  for (const usage of [null, "x", [], { output_tokens: "5" }]) expect(read({ usage }).tokens).toBeUndefined();
});

test("every vendor's answer is counted in every coding, and passes as it came", async () => {
  let next: { headers: object; body: Buffer; sized: boolean };
  const { gate } = await startVendors(APPS, (_, response) => {
    response.writeHead(200, { ...next.headers, ...(next.sized && { "content-length": next.body.length }) });
    response.write(next.body.subarray(0, 99));
    response.end(next.body.subarray(99));
  });
  const [gzip, ...others] = CODINGS;
  for (const [index, [name, answer]] of Object.entries(ANSWERS).entries()) {
    for (const { coding, pack } of [{ coding: "identity", pack: Buffer.from }, gzip, others[index % others.length]]) {
      const headers = { ...typeOf(answer), "content-encoding": coding };
      next = { headers, body: pack(textOf(answer)), sized: !answer.events };
      const seen = gate.audited.length;
      const { body } = await send(gate, answer.url, { method: "POST", json: {}, h2: index % 3 === 0 });
      expect(body.equals(next.body), `${name} in ${coding}`).toBe(true);
      expect(await recordAfter(gate, seen), `${name} in ${coding}`).toMatchObject({ tokens: USED, model: "m-1" });
    }
  }
  // Reading a stored answer again uses nothing.
  next = { headers: typeOf(ANSWERS.responses), body: Buffer.from(textOf(ANSWERS.responses)), sized: true };
  const seen = gate.audited.length;
  await send(gate, `${ANSWERS.responses.url}/resp_1`);
  expect(await recordAfter(gate, seen)).not.toHaveProperty("tokens");
});

test.for(["identity", "gzip"])("no byte of a stream waits for the next, in %s", async (coding) => {
  const answer = ANSWERS["anthropic, streamed"];
  let sink: ReturnType<typeof createGzip>;
  const { gate, origin } = await startVendors(vendor("anthropic", {}), (_, response) => {
    response.writeHead(200, { ...typeOf(answer), "content-encoding": coding }).flushHeaders();
    sink = coding === "gzip" ? createGzip({ flush: 2 }) : response;
    if (sink !== response) sink.pipe(response);
  });
  const host = "api.anthropic.com";
  const { request, response } = start(await openTls(gate, host), { method: "POST", path: "/v1/messages", host });
  request.end();
  await expect.poll(() => origin.requests).toHaveLength(1);
  const message = await response;
  for (const piece of textOf(answer).match(/.{1,150}/gs)) {
    sink.write(piece);
    await once(message, "data");
  }
  sink.end();
  expect((await recordAfter(gate, 0)).tokens).toEqual(USED);
});

test("a call on a WebSocket has its tokens in its message's record, and one that the origin begins in the socket's", async () => {
  const { gate, origin } = await startVendors(APPS);
  echoing(origin, (_, peer) => {
    for (const event of peer.request.url.includes("realtime") ? REALTIME_EVENTS : RESPONSE_EVENTS)
      peer.send(JSON.stringify(event));
  });
  const responses = await openWebSocket(gate, ANSWERS.responses.url);
  for (const seen of [0, 1]) {
    responses.client.send('{"type": "response.create"}');
    expect(await recordAfter(gate, seen)).toMatchObject({ websocket: true, tokens: USED, model: "m-1" });
  }
  const realtime = await openWebSocket(gate, "https://api.openai.com/v1/realtime?model=m-2");
  await realtime.ask({ type: "input_audio_buffer.append" });
  await realtime.next();
  expect(await recordAfter(gate, 2)).not.toHaveProperty("tokens");
  realtime.client.close();
  expect(await recordAfter(gate, 3)).toMatchObject({ method: "GET", tokens: USED, model: "m-2" });
});

const custom = (usage) =>
  resource("ExternalApp", "llm", {
    urls: ["https://api.llm.test/*"],
    actions: [{ id: "chat", default: "ALWAYS", match: [{ methods: ["POST"], path: "/chat" }] }],
    usage: [usage],
  });

test("a custom app says where its tokens are", async () => {
  const origin = await startOrigin((_, response) => response.end('{"meta": {"billed": {"in": 3, "out": 4}}}'));
  const app = custom({ for: ["chat"], at: "meta.billed", input: "in", output: "out" });
  const gate = await startGate([app], { origins: { "api.llm.test": origin } });
  await send(gate, "https://api.llm.test/chat", { method: "POST", json: {} });
  expect((await recordAfter(gate, 0)).tokens).toEqual({ input: 3, cached: 0, output: 4 });
});

test("an entry that could never count is an error", () => {
  const faults = (usage) => JSON.stringify(compile([custom(usage)]));
  expect(faults({ for: ["POST /chats"] })).toMatch(/no action or route is .*POST \/chats.*did you mean/);
  expect(faults({ for: ["chat"], uncountedWith: "background" })).toMatch(/is not body.KEY/);
  expect(() => faults({ for: ["chat"], at: "usage" })).toThrow(/at needs input, output or total/);
});
