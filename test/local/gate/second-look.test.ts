// Whatever is open ends once a change would refuse it, and nothing else does.
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { describe, expect, test } from "vitest";
import { INLINE } from "../../../dataplane/workers/jobs.ts";
import { openHttp2, openTls, send, start } from "../../support/client.ts";
import { crm, egress, openShop, policy, shop, startGate } from "../../support/gate.ts";
import { startOrigin } from "../../support/origin.ts";
import { echoing, openWebSocket } from "../../support/web-socket.ts";

const HOST = "api.shop.test";
const [SECRET, APP, ALLOW_ALL] = openShop();
const EVENTS = { "Content-Type": "text/event-stream" };

const REFUSING = {
  "a deny-all EgressPolicy": [...openShop(), egress({ allow: [] })],
  "a denied host": [...openShop(), egress({ allow: [{ host: "*" }], deny: [HOST] })],
  "a new methods rule": [...openShop(), egress({ allow: [{ host: "*", methods: ["PUT"] }] })],
  "a DENY rule": [SECRET, APP, policy([{ action: "*", policy: "DENY" }])],
  "the loss of the Secret": [APP, ALLOW_ALL],
};
const HARMLESS = {
  "the same resources": openShop(),
  "an ASK rule": [SECRET, APP, policy([{ action: "*", policy: "ASK" }])],
  "a new token": openShop({}, "sk_live_another_token"),
  "a rate limit that it would not fit": [
    ...[SECRET, APP],
    policy([{ action: "*", policy: "ALWAYS", rateLimit: { requests: 1, perSeconds: 60 } }]),
  ],
};

/** The origin sends a head at once, unless the path says to hold it, and leaves the rest to the test. */
async function setUp(resources = openShop(), options = {}) {
  const responses = [];
  const answer = ({ url }, response) => {
    responses.push(response);
    if (!url.includes("hold")) response.writeHead(200, EVENTS).write("data: 1\n\n");
  };
  const origin = await startOrigin(answer, { protocol: "https", ...options.origin });
  const origins = { [HOST]: echoing(origin), "mcp.crm.test": origin };
  return { origin, responses, gate: await startGate(resources, { origins, ...options }) };
}

async function openStream(gate, { body, host = HOST, ...request } = {}) {
  const sending = start(await openTls(gate, host), { path: "/events", host, ...request });
  sending.request.end(body);
  return sending.response;
}

const ENDED = { event: "egress_allow", detail: "policy_changed" };

describe.each(Object.keys(REFUSING))("%s ends", (change) => {
  test("a WebSocket", async () => {
    const { gate } = await setUp();
    const { echoes } = await openWebSocket(gate, `https://${HOST}/socket`);
    expect(await echoes()).toBe(true);
    gate.apply(REFUSING[change]);
    expect(await echoes()).toBe(false);
    await expect.poll(gate.records).toMatchObject([{ ...ENDED, status: 101 }]);
  });

  test("a credentialed event stream, on both sides", async () => {
    const { gate, responses } = await setUp();
    const events = await openStream(gate);
    gate.apply(REFUSING[change]);
    await Promise.all([expect(text(events)).rejects.toThrow(), once(responses[0], "close")]);
    await expect.poll(gate.records).toMatchObject([{ ...ENDED, injected: ["app:shop"] }]);
  });
});

test.each(Object.keys(HARMLESS))("%s ends nothing that it can hold for", async (change) => {
  const { gate, responses } = await setUp();
  const { echoes } = await openWebSocket(gate, `https://${HOST}/socket`);
  const events = await openStream(gate);
  gate.apply(HARMLESS[change]);
  // Messages that are not judged could not be counted.
  expect(await echoes()).toBe(!change.includes("rate limit"));
  responses[0].end("data: 2\n\n");
  expect(await text(events)).toBe("data: 1\n\ndata: 2\n\n");
});

test("over HTTP/2, only the refused stream of a connection ends", async () => {
  const { gate, responses } = await setUp();
  const session = await openHttp2(gate, HOST);
  const streams = [];
  for (const method of ["GET", "DELETE"]) {
    streams.push(session.request({ ":method": method, ":path": "/events" }, { endStream: true }));
    await once(streams.at(-1), "response");
  }
  gate.apply([...openShop(), egress({ allow: [{ host: "*", methods: ["GET"] }] })]);
  await expect(text(streams[1])).rejects.toThrow();
  responses[0].end();
  expect(await text(streams[0])).toBe("data: 1\n\n");
});

test("a request that has no answer yet is told that it may have been carried out", async () => {
  const { gate, origin } = await setUp();
  const reply = send(gate, `https://${HOST}/hold`, { method: "POST" });
  await expect.poll(() => origin.requests).toHaveLength(1);
  gate.apply(REFUSING["a DENY rule"]);
  expect((await reply).json()).toMatchObject({
    error: "upstream_error",
    message: expect.stringContaining("may have been carried out"),
  });
  await expect.poll(gate.records).toMatchObject([{ ...ENDED, policy: "ALWAYS" }]);
});

test("an upload that its origin has answered early stops too", async () => {
  const origin = await startOrigin((_seen, response) => response.end("ok"), { protocol: "https", streaming: true });
  const gate = await startGate(openShop(), { origins: { [HOST]: origin } });
  const upload = start(await openTls(gate, HOST), { method: "PUT", path: "/file", host: HOST });
  upload.request.write("the first part");
  expect((await upload.whole()).text).toBe("ok");
  gate.apply(REFUSING["a DENY rule"]);
  await expect.poll(() => origin.sockets.size).toBe(0);
});

test("a request that waits for a person is refused without one", async () => {
  const { gate, origin } = await setUp(shop(), { asks: true });
  const reply = send(gate, `https://${HOST}/v1/orders/1/refund`, { method: "POST" });
  await expect.poll(() => gate.approvals("pending")).toHaveLength(1);
  gate.apply([...shop(), policy([{ action: "orders.refund", policy: "DENY" }])]);
  expect(await reply).toMatchObject({ status: 403, error: "policy_denied" });
  await expect.poll(() => [origin.requests, gate.records()]).toMatchObject([[], [{ policy: "DENY", rule: "shop#1" }]]);
});

test("an MCP server's stream ends when the server is closed to its user", async () => {
  const { gate } = await setUp(crm());
  const events = await openStream(gate, { host: "mcp.crm.test", path: "/mcp" });
  gate.apply(crm(undefined, { users: ["grace@example.com"] }));
  await expect(text(events)).rejects.toThrow();
});

describe("a request with a large body", () => {
  const json = JSON.stringify({ model: "small", prompt: "x".repeat(INLINE.jsonBytes) });
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: json };
  const allowing = (model) => [
    ...[SECRET, APP],
    policy([
      { action: "*", policy: "ALWAYS", when: `body.model == "${model}"` },
      { action: "*", policy: "DENY" },
    ]),
  ];

  test("goes on without a worker while its target is the same, and ends when a worker denies it", async () => {
    const { gate, responses } = await setUp(allowing("small"));
    const events = await openStream(gate, post);
    gate.apply([...allowing("small"), ...crm()]);
    expect([gate.plane.limits.held.worker_jobs.total, responses[0].destroyed]).toEqual([0, false]);
    gate.apply(allowing("large"));
    await expect(text(events)).rejects.toThrow();
  });

  test("outlasts edits that still allow it, however slow the worker, with one job at a time", async () => {
    const { gate, responses } = await setUp(allowing("small"));
    const events = await openStream(gate, post);
    const [worker] = gate.plane.workers.pids;
    const jobs = () => gate.plane.limits.held.worker_jobs.total;
    process.kill(worker, "SIGSTOP");
    for (const name of ["a", "b", "c"])
      gate.apply([...allowing("small"), policy([{ action: "*", policy: "DENY", when: "method == 'PUT'" }], {}, name)]);
    expect(jobs()).toBe(1);
    process.kill(worker, "SIGCONT");
    await expect.poll(jobs).toBe(0);
    responses[0].end();
    expect(await text(events)).toBe("data: 1\n\n");
  });

  test("is refused at once if it is denied while it is being read", async () => {
    const { gate } = await setUp(allowing("small"));
    const { request, whole } = start(await openTls(gate, HOST), { ...post, path: "/events", host: HOST });
    request.write(json.slice(0, -1));
    await expect.poll(() => gate.plane.limits.held.buffered_bytes.total).toBeGreaterThan(200_000);
    gate.apply(REFUSING["a DENY rule"]);
    expect((await whole()).error).toBe("policy_denied");
    await expect.poll(gate.records).toMatchObject([{ policy: "DENY", rule: "shop#1" }]);
  });

  test("ends when a new rule needs the body that has gone by unread", async () => {
    const { gate } = await setUp();
    const events = await openStream(gate, post);
    gate.apply(allowing("small"));
    await expect(text(events)).rejects.toThrow();
  });
});

test("an upload ends when the rest of it could name a method that is now denied", async () => {
  const { gate, origin } = await setUp(openShop(), { origin: { streaming: true } });
  const headers = { "Content-Type": "application/x-www-form-urlencoded" };
  const { request, whole } = start(await openTls(gate, HOST), { method: "POST", path: "/hold", host: HOST, headers });
  request.write("a=1&");
  await expect.poll(() => origin.requests).toHaveLength(1);
  gate.apply([...openShop(), policy([{ action: "*", policy: "DENY", when: "method == 'DELETE'" }], {}, "more")]);
  expect((await whole()).error).toBe("upstream_error");
});

test("an exception in one second look ends that request, and the others are still looked at", async () => {
  let broken = false;
  const entriesOf = () => {
    if (!broken) return [];
    broken = false;
    throw new Error("a fault of the gate's own");
  };
  const { gate } = await setUp(openShop(), { entriesOf });
  const streams = [await openStream(gate), await openStream(gate)];
  broken = true;
  gate.apply(REFUSING["a DENY rule"]);
  await Promise.all(streams.map((events) => expect(text(events)).rejects.toThrow()));
  await expect.poll(() => gate.lines).toContainEqual(expect.objectContaining({ event: "gate_failed" }));
});
