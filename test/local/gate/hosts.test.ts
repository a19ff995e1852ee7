// An EgressPolicy's ASK: one answer for each host and session.
import { describe, expect, test } from "vitest";
import { listGrants, revokeGrant } from "../../../lib/approvals/grants.ts";
import { deleteSession, putSession } from "../../../lib/approvals/sessions.ts";
import { tallyDecisions } from "../../../lib/history/decisions.ts";
import { readTallies } from "../../../lib/history/tallies.ts";
import { basic, closed, dial, openTls, readUntil, send, tunnel } from "../../support/client.ts";
import { egress, sandbox, shop, startGate } from "../../support/gate.ts";
import { startOrigin } from "../../support/origin.ts";
import { echoing, openWebSocket } from "../../support/web-socket.ts";

const ASK = { host: "*", policy: "ASK" };
const [YES, READ, NO] = [{ decision: "APPROVED" }, { decision: "APPROVED", readOnly: true }, { decision: "REJECTED" }];

/** a.test and b.test have names to resolve, which `resolved` records. */
async function setUp(spec = {}, more = [], options = {}) {
  const [origin, plain] = [
    echoing(await startOrigin(undefined, { protocol: "https" })),
    await startOrigin(undefined, { protocol: "http" }),
  ];
  const resolved = [];
  const resolve = async (name) => resolved.push(name) && ["127.0.0.1"];
  const connectTo = ["a.test", "b.test", "api.shop.test"].flatMap((host) => [
    { host, port: 443, toHost: host, toPort: origin.port },
    { host, port: 80, toHost: host, toPort: plain.port },
  ]);
  const all = { asks: true, connectTo, resolve, ...options };
  const resources = [egress({ allow: [ASK], ...spec }), ...more];
  const gate = await startGate(resources, all);
  async function card() {
    await expect.poll(() => gate.approvals("pending")).toHaveLength(1);
    return (await gate.approvals("pending"))[0];
  }
  async function answered(sending, choice) {
    await gate.decide(await card(), choice);
    return sending;
  }
  return { gate, origin, resolved, card, answered, replica: () => startGate(resources, { ...all, twin: gate }) };
}

test("a tunnel waits before its name is resolved, and a chatty client on two replicas makes one card", async () => {
  const { gate, origin, resolved, card, replica } = await setUp();
  const other = await replica();
  const replies = [gate, other, gate, other, gate].map((any, index) => send(any, `https://a.test/${index}`));
  await expect.poll(() => [gate, other].map(({ plane }) => plane.limits.held.parked_requests.total)).toEqual([3, 2]);
  const asked = await card();
  expect(asked).toMatchObject({
    target: { kind: "Host", name: "a.test" },
    request: { method: "CONNECT", url: "tcp://a.test:443" },
  });
  expect([resolved, origin.connections]).toEqual([[], 0]);

  await gate.decide(asked, YES);
  for (const reply of await Promise.all(replies)) expect(reply).toMatchObject({ text: "ok", signer: "origin" });
  expect((await send(await replica(), "https://a.test/", { method: "POST" })).text).toBe("ok");
  expect(await gate.approvals()).toHaveLength(1);
});

test.each([
  ["plain HTTP", "http", {}],
  ["an intercepted tunnel", "https", { allow: [{ ...ASK, intercept: "Always" }] }],
])("in %s, the card has the method and the URL", async (_, scheme, spec) => {
  const { gate, resolved, card } = await setUp(spec);
  const reply = send(gate, `${scheme}://a.test/notes?q=1`, { method: "PUT", body: "text" });
  const asked = await card();
  expect([asked.request, resolved]).toMatchObject([{ method: "PUT", url: `${scheme}://a.test/notes?q=1` }, []]);
  await gate.decide(asked, YES);
  expect((await reply).text).toBe("ok");
});

test("a no holds for the session, with its reason, until it is revoked", async () => {
  const { gate, resolved, answered, replica } = await setUp();
  await answered(send(gate, "https://a.test/"), { ...NO, reason: "Not ours." });
  for (const any of [gate, await replica()]) {
    const refusal = (await send(any, "http://a.test/")).json();
    expect(refusal).toMatchObject({ error: "user_rejected", message: expect.stringContaining("Not ours.") });
  }
  expect([resolved, (await gate.approvals()).length]).toEqual([[], 1]);

  const [grant] = await listGrants(gate.store.db, gate.uidOf());
  expect(grant).toMatchObject({ target: { kind: "Host", name: "a.test" }, actions: ["host.refused"] });
  await revokeGrant(gate.store, gate.uidOf(), grant.id);
  const { answers } = gate.plane;
  const { uid: sandboxUid, user } = gate.sandbox;
  await expect.poll(() => answers.get({ sandboxUid, user }, "a.test")).toBeUndefined();
  expect((await answered(send(gate, "https://a.test/"), YES)).text).toBe("ok");
});

describe("a yes for reading only", () => {
  test("has the gate read the tunnel, and refuses whatever else with no second card", async () => {
    const { gate, origin, answered } = await setUp();
    expect(await answered(send(gate, "https://a.test/"), READ)).toMatchObject({ text: "ok", signer: "gate" });
    for (const request of [
      { method: "POST" },
      { body: "a GET with a body" },
      { headers: { "X-HTTP-Method-Override": "DELETE" } },
    ])
      expect((await send(gate, "https://a.test/", request)).error).toBe("user_rejected");
    expect((await openWebSocket(gate, "https://a.test/")).error).toBe("user_rejected");
    expect([origin.requests.length, await gate.approvals()]).toMatchObject([1, [{ reason: "reading only" }]]);
  });

  test("opens no tunnel that the gate may not read", async () => {
    const { gate, origin, answered } = await setUp({ trustCA: false });
    expect(await answered(send(gate, "https://a.test/"), READ)).toMatchObject({
      connect: true,
      error: "user_rejected",
    });
    expect([origin.connections, (await send(gate, "http://a.test/")).text]).toEqual([0, "ok"]);
  });

  test("is not repeated by a plain yes, and is no answer to an action", async () => {
    const { gate, card } = await setUp({ allow: [{ preset: "apps" }, ASK] }, shop());
    const replies = [send(gate, "https://a.test/")];
    const host = await card();
    expect((await gate.decide(host, READ)).outcome).toBe("decided");
    expect([(await gate.decide(host, READ)).outcome, (await gate.decide(host, YES)).outcome]).toEqual([
      "decided",
      "conflict",
    ]);
    replies.push(send(gate, "https://api.shop.test/v1/orders/1/refund", { method: "POST" }));
    const action = await card();
    expect((await gate.decide(action, READ)).outcome).toBe("not_a_host");
    await gate.decide(action, NO);
    expect((await Promise.all(replies)).map(({ status }) => status)).toEqual([200, 403]);
  });
});

test("an answer is for one host and one session, and what it let through ends with it", async () => {
  const { gate, answered } = await setUp();
  const session = { id: "chat", user: gate.sandbox.user, preApproved: [], expiresAt: null };
  await putSession(gate.store.db, gate.uidOf(), session);
  const tagged = { proxyHeaders: { "Proxy-Authorization": basic("chat") } };
  const socket = await answered(openTls(gate, "a.test", tagged), YES);

  gate.sandboxes.put(sandbox({ addresses: ["127.0.0.2"] }));
  for (const [url, options] of [
    ["https://b.test/", tagged],
    ["https://a.test/", {}],
    ["https://a.test/", { from: "127.0.0.2" }],
  ])
    expect((await answered(send(gate, url, options), NO)).error).toBe("user_rejected");
  await deleteSession(gate.store.db, gate.uidOf(), "chat");
  await closed(socket.resume());
  await expect
    .poll(gate.records)
    .toContainEqual(expect.objectContaining({ reason: "spliced", detail: "policy_changed" }));
  expect((await send(gate, "https://a.test/", tagged)).error).toBe("no_active_session");
});

test("a client that leaves frees its place, and its retry has the answer", async () => {
  const { gate, card } = await setUp();
  const socket = await dial(gate.port);
  socket.write("CONNECT a.test:443 HTTP/1.1\r\n\r\n");
  const asked = await card();
  socket.destroy();
  await expect.poll(gate.records).toMatchObject([{ method: "CONNECT", reason: "client_left" }]);
  await gate.decide(asked, YES);
  expect((await send(gate, "https://a.test/")).text).toBe("ok");
});

test("a waiting tunnel is refused by a change, and when nobody answers", async () => {
  const { gate, card } = await setUp();
  const waiting = tunnel(gate, "a.test:443");
  await card();
  gate.apply([egress({ allow: [ASK], deny: ["a.test"], approvals: { timeoutSeconds: 1 } })]);
  expect([(await waiting).error, (await tunnel(gate, "b.test:443")).error]).toEqual([
    "destination_blocked",
    "approval_expired",
  ]);
});

test("SOCKS5 asks too, and keeps the bytes that came early", async () => {
  const { gate, answered } = await setUp({ socks5: true });
  const socket = await dial(gate.socksPort);
  socket.write("\x05\x01\x00\x05\x01\x00\x03\x06a.test\x00\x50GET / HTTP/1.1\r\nHost: a.test\r\n\r\n", "latin1");
  expect(await answered(readUntil(socket, /ok$/), YES)).toContain("HTTP/1.1 200");
});

test("nobody is asked about what is allowed, denied or barred anyway", async () => {
  const allow = [ASK, { host: "a.test", methods: ["GET"] }, { host: "a.test", policy: "ASK" }];
  const { gate } = await setUp({ allow, deny: ["b.test"] }, shop());
  expect((await send(gate, "https://a.test/")).text).toBe("ok");
  for (const url of [
    "https://b.test/",
    "https://10.0.0.1/",
    "http://127.0.0.1/",
    "http://localhost/",
    "https://db.team-b.svc/",
  ])
    expect((await send(gate, url)).error).toBe("destination_blocked");
  expect((await send(gate, "https://api.shop.test/v1/orders/1", { method: "DELETE" })).error).toBe("policy_denied");
  expect([await gate.approvals(), gate.dials.length]).toEqual([[], 1]);
});

test("each answer is counted for suggest, as what it was", async () => {
  const { gate, answered } = await setUp();
  await answered(send(gate, "https://a.test/"), READ);
  await answered(send(gate, "https://b.test/"), { ...NO, reason: "reading only" });
  await tallyDecisions(gate.store, gate.uidOf());
  expect(await readTallies(gate.store.db, gate.uidOf())).toMatchObject([
    { scope: "answered", name: "b.test", rejected: 1 },
    { scope: "answered-read", name: "a.test", approved: 1 },
  ]);
});

describe("an ASK for some methods, before a rule that allows the rest", () => {
  const allow = [{ ...ASK, methods: ["POST"] }, { host: "*" }];

  test("holds in a tunnel, for an override and for a WebSocket", async () => {
    const { gate, origin } = await setUp({ allow, approvals: { timeoutSeconds: 1 } });
    expect((await send(gate, "https://a.test/")).text).toBe("ok");
    const replies = await Promise.all([
      send(gate, "https://a.test/", { method: "POST" }),
      send(gate, "http://a.test/", { headers: { "X-HTTP-Method-Override": "POST" } }),
      send(gate, "http://a.test/?$httpHeaders=X-HTTP-Method-Override:POST"),
      openWebSocket(gate, "http://a.test/"),
    ]);
    expect([replies.map(({ error }) => error), origin.requests.length]).toEqual([Array(4).fill("approval_expired"), 1]);
  });

  test("asks about a tunnel that the gate may not read", async () => {
    const { gate, origin } = await setUp({ allow, trustCA: false, approvals: { timeoutSeconds: 1 } });
    expect([(await tunnel(gate, "a.test:443")).error, origin.connections]).toEqual(["approval_expired", 0]);
  });
});

test("an answer does not pass to the sandbox's next user", async () => {
  const { gate, answered } = await setUp();
  const socket = await answered(openTls(gate, "a.test"), YES);
  gate.sandboxes.put({ ...gate.sandbox, user: "bob@example.com" });
  expect((await answered(send(gate, "https://a.test/"), NO)).error).toBe("user_rejected");
  await closed(socket.resume());
});

test("under the default, a socket to an app and its messages need no card, and a socket to another host needs one", async () => {
  const actions = [{ id: "live", default: "ALWAYS", match: [{ path: "/v1/live", websocket: {} }] }];
  const { gate, answered } = await setUp({ allow: [{ preset: "apps" }, ASK] }, shop({ actions }));
  const live = await openWebSocket(gate, "https://api.shop.test/v1/live");
  expect([await live.echoes(), await live.ask(""), await gate.approvals()]).toEqual([true, "", []]);
  const other = await answered(openWebSocket(gate, "https://api.shop.test/other"), YES);
  expect([await other.echoes(), await live.echoes()]).toEqual([true, true]);
});
