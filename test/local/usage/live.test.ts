// Gemini's Live API, whose origin chooses when to answer and reports the counts at the end of a turn.
import { expect, test } from "vitest";
import { send } from "../../support/client.ts";
import { policy } from "../../support/gate.ts";
import { GEMINI } from "../../support/models.ts";
import { startVendors, vendor } from "../../support/vendors.ts";
import { echoing, openWebSocket } from "../../support/web-socket.ts";

const SERVICE = "ws/google.ai.generativelanguage.v1beta.GenerativeService";
const urlOf = (method, start = "/") => `https://generativelanguage.googleapis.com${start}${SERVICE}.${method}`;
const PART = { serverContent: { modelTurn: { parts: [{ text: "Hello" }] } } };
const usageMetadata = { promptTokenCount: 200, responseTokenCount: 20, totalTokenCount: 220 };
const END = { serverContent: { turnComplete: true }, usageMetadata };
const [SPEECH, ASK, LEAVE] = [
  { realtimeInput: { audio: {} } },
  { clientContent: { turnComplete: true } },
  { toolResponse: {} },
];

async function start(tokens?: number) {
  const rules = [{ action: "gemini.inference", policy: "ALWAYS", rateLimit: tokens && { tokens, perSeconds: 86_400 } }];
  const budget = policy(rules, { targetRef: { kind: "ExternalApp", name: "gemini" } });
  const { gate, origin } = await startVendors([...vendor("gemini").slice(0, 2), budget]);
  echoing(origin, (data, peer) => {
    const { clientContent, toolResponse } = JSON.parse(data);
    const answers = clientContent ? [PART, END] : toolResponse ? [PART] : [{}];
    for (const answer of answers) peer.send(Buffer.from(JSON.stringify(answer, null, 2)));
  });
  return { gate, origin };
}

test.for([undefined, 1e6])(
  "each turn is counted, and speech costs nothing by itself, under a budget of %s",
  async (tokens) => {
    const { gate } = await start(tokens);
    const { client, ask, next } = await openWebSocket(gate, urlOf("BidiGenerateContent"));
    for (const _ of [1, 2]) await ask(ASK).then(next);
    for (let piece = 0; piece < 40; piece++) await ask(SPEECH);
    client.close();
    await expect
      .poll(() => gate.audited.flatMap((any) => any.tokens ?? []))
      .toEqual([{ input: 400, cached: 0, output: 40 }]);
    expect(gate.audited.filter((any) => any.estimatedTokens)).toEqual([]);
  },
);

// Google's SDK for JavaScript doubles the first slash, and puts the key in the query.
test.for([urlOf("BidiGenerateContentConstrained"), urlOf("BidiGenerateContent?key=replaced_by_egress_proxy", "//")])(
  "a used-up budget ends %s",
  async (url) => {
    const { gate, origin } = await start(441);
    const { client, ask, next, status, text } = await openWebSocket(gate, url);
    expect(status, text).toBe(101);
    for (const _ of [1, 2, 3]) await ask(ASK).then(next);
    client.send(JSON.stringify(ASK));
    await expect.poll(() => JSON.stringify(gate.audited)).toContain("rate_limited");
    expect(origin.messages).toHaveLength(3);
  },
);

test("a client that leaves before the counts pays the estimate", async () => {
  const { gate } = await start(441);
  const { client, ask } = await openWebSocket(gate, urlOf("BidiGenerateContent"));
  await ask(LEAVE);
  client.close();
  await expect.poll(() => gate.audited.flatMap((any) => any.estimatedTokens ?? [])).toEqual([441]);
  expect((await send(gate, `${GEMINI}:generateContent`, { method: "POST", json: {} })).error).toBe("rate_limited");
});

test.for(["BidiGenerateMusic", "BidiGenerateContent?fields=serverContent"])(
  "%s reports no counts, and is refused",
  async (method) => {
    const { gate, origin } = await start(1e6);
    const { client, next } = await openWebSocket(gate, urlOf(method));
    client.send(JSON.stringify(ASK));
    expect(await next()).toMatchObject({ reason: expect.stringMatching(/limit|token/) });
    expect(origin.messages).toEqual([]);
  },
);

test("a socket that the catalog does not list cannot evade the budget", async () => {
  const { gate, origin } = await start(1e6);
  const headers = { Connection: "Upgrade", Upgrade: "websocket", "Sec-WebSocket-Version": "13" };
  for (const url of [urlOf("BidiGenerateVideo"), urlOf("BidiGenerateContent", "//").replace("v1beta", "v2")]) {
    const reply = await send(gate, url, { headers: { ...headers, "Sec-WebSocket-Key": btoa("sixteen bytes ok") } });
    expect(reply.json().message).toContain('could evade the rate limit of the action "gemini.inference"');
  }
  expect(origin.requests).toEqual([]);
});
