// A call that waits for a person is kept alive, and its answer then arrives on the gate's own stream.
import { gzipSync } from "node:zlib";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { crm, startGate, TOKEN } from "../../support/gate.ts";
import { EMAIL, fetchThrough, refusalIn, setUp, TRANSPORTS, URL_ } from "../../support/mcp.ts";
import { startOrigin } from "../../support/origin.ts";

const TICK_MS = 3000;

function fakeTicks() {
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  onTestFinished(() => vi.useRealTimers());
}

describe.each(Object.entries(TRANSPORTS))("%s", (_, transport) => {
  test("the official client hears rising progress, and then the refusal or the result", async () => {
    const { gate, calls, client, connect, pending } = await setUp(transport);
    const errors = [];
    client.onerror = (error) => errors.push(error);
    await connect();
    fakeTicks();
    for (const decision of ["REJECTED", "APPROVED"]) {
      const heard = [];
      const result = client.callTool(EMAIL, undefined, { onprogress: ({ progress }) => heard.push(progress) });
      const approval = await pending();
      for (const count of [1, 2]) {
        vi.advanceTimersByTime(TICK_MS);
        await vi.waitUntil(() => heard.length >= count, 20_000);
      }
      await gate.decide(approval, { decision });
      expect(refusalIn(await result)).toBe(decision === "REJECTED" ? "user_rejected" : undefined);
      expect([heard[0] < heard[1], heard[1] < 0]).toEqual([true, true]);
    }
    expect(calls).toEqual(["send_email"]);
    expect((await client.listTools()).tools).toHaveLength(2);
    expect(errors).toEqual([]);
  });
});

test("the official client outlasts its timeout, which a call without progress does not", async () => {
  const { gate, client, connect, pending } = await setUp();
  await connect();
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval", "setTimeout", "clearTimeout"], shouldAdvanceTime: true });
  onTestFinished(() => vi.useRealTimers());
  let heard = 0;
  const result = client.callTool(EMAIL, undefined, { resetTimeoutOnProgress: true, onprogress: () => heard++ });
  const approval = await pending();
  const other = { ...EMAIL, arguments: { to: "kim@example.com" } };
  const unaided = client.callTool(other).catch(({ message }) => message);
  // The SDK gives up after 60 seconds.
  for (let tick = 1; tick <= 25; tick++) {
    await vi.advanceTimersByTimeAsync(TICK_MS);
    await vi.waitUntil(() => heard >= tick, { interval: 1, timeout: 20_000 });
  }
  expect(await unaided).toContain("timed out");
  await gate.decide(approval, { decision: "APPROVED" });
  expect(await result).toMatchObject({ content: [{ text: "did send_email" }] });
});

const RESULT = { jsonrpc: "2.0", id: 7, result: { content: [{ type: "text", text: "sent ✓\nto Lin" }] } };
const ERROR = { jsonrpc: "2.0", id: 7, error: { code: -32602, message: "no such person" } };
const JSON_TYPE = { "Content-Type": "application/json" };
const failure = (text) => ({ id: 7, result: { isError: true, content: [{ text: expect.stringContaining(text) }] } });

async function park(serve, { _meta = { progressToken: "a" }, accept = "application/json, text/event-stream" } = {}) {
  const origin = await startOrigin((_seen, response) => serve(response), { protocol: "https" });
  const gate = await startGate(crm(), { origins: { "mcp.crm.test": origin }, asks: true });
  fakeTicks();
  const leave = new AbortController();
  const answer = fetchThrough(gate)(URL_, {
    method: "POST",
    headers: { ...JSON_TYPE, Accept: accept, "Mcp-Session-Id": "session-1" },
    body: JSON.stringify({ jsonrpc: "2.0", id: 7, method: "tools/call", params: { ...EMAIL, _meta } }),
    signal: leave.signal,
  });
  const approval = await vi.waitUntil(async () => (await gate.approvals("pending"))[0], 20_000);
  vi.advanceTimersByTime(10 * TICK_MS);
  return { gate, origin, answer, leave, approve: () => gate.decide(approval, { decision: "APPROVED" }) };
}

const lastMessage = (text) => JSON.parse(/data: (.*)\n\n$/.exec(text)[1]);

test.each([
  ["JSON of several lines", (out) => out.writeHead(200, JSON_TYPE).end(JSON.stringify(RESULT, null, "\r\n")), RESULT],
  [
    "compressed JSON",
    (out) => out.writeHead(200, { ...JSON_TYPE, "Content-Encoding": "gzip" }).end(gzipSync(JSON.stringify(RESULT))),
    RESULT,
  ],
  ["the call's error with status 400", (out) => out.writeHead(400, JSON_TYPE).end(JSON.stringify(ERROR)), ERROR],
  ["a session that has ended", (out) => out.writeHead(404).end("gone"), failure("status 404")],
  ["an empty answer", (out) => out.writeHead(200, JSON_TYPE).end(), failure("may have been carried out")],
  [
    "JSON that is cut short",
    (out) => out.writeHead(200, JSON_TYPE).write('{"id":', () => out.destroy()),
    { id: 7, result: { isError: true } },
  ],
  ["no answer", (out) => out.destroy(), failure("upstream_error")],
])("%s ends the stream with an answer to the call", async (_, serve, expected) => {
  const { answer, approve } = await park(serve);
  const response = await answer;
  expect(Object.fromEntries(response.headers)).toMatchObject({
    "content-type": "text/event-stream",
    "mcp-session-id": "session-1",
  });
  await approve();
  expect(lastMessage(await response.text())).toMatchObject(expected);
});

test("without a token the stream has only comments, and an echoed credential is still removed", async () => {
  const echo = (out) => out.writeHead(200, JSON_TYPE).end(JSON.stringify({ id: 7, result: { seen: TOKEN } }));
  const { answer, approve } = await park(echo, { _meta: {} });
  const response = await answer;
  await approve();
  const text = await response.text();
  expect(text).toMatch(/^(: waiting for approval\n\n)+event: message\ndata: \{"id":7.*\n\n$/);
  expect(text).not.toContain(TOKEN);
});

test("a client that takes no stream gets the server's own response", async () => {
  const serve = (out) => out.writeHead(200, { ...JSON_TYPE, "X-Own": "1" }).end(JSON.stringify(RESULT));
  const { answer, approve } = await park(serve, { accept: "application/json" });
  await approve();
  const response = await answer;
  expect([response.headers.get("x-own"), await response.json()]).toEqual(["1", RESULT]);
});

test("a call whose client leaves the stream is not sent", async () => {
  const { gate, origin, answer, leave, approve } = await park((out) => out.end());
  await answer;
  leave.abort();
  await expect.poll(gate.records).toContainEqual(expect.objectContaining({ reason: "client_left" }));
  await approve();
  await expect.poll(gate.approvals).toMatchObject([{ outcome: { state: "awaiting_retry" } }]);
  expect(origin.requests).toEqual([]);
});
