import { once } from "node:events";
import { text } from "node:stream/consumers";
import { sql } from "kysely";
import { expect, onTestFinished, test } from "vitest";
import { sandboxIn } from "../../../dataplane/docker/container.ts";
import { listGrants } from "../../../lib/approvals/grants.ts";
import { recordReplica } from "../../../lib/store/replicas.ts";
import { settleRestore } from "../../../lib/store/void-permissions.ts";
import { closed, dial, openHttp2, openTls, readUntil, send, start, tunnel } from "../../support/client.ts";
import { crm, egress, openShop, sandbox, shop } from "../../support/gate.ts";
import { startOrigin } from "../../support/origin.ts";
import { echoing, openWebSocket } from "../../support/web-socket.ts";
import { byOidc, call } from "../api/people.ts";
import { ORDER, startWorld } from "./world.ts";

const AGENT = { sandbox: "agent" };
const HOST = "api.shop.test";
const STOP_LABEL = { "tidegate.dev/stop": "true" };
const NOBODY = [false, false, false, false];

const refund = (gate, order, options) =>
  send(gate, `https://${HOST}/v1/orders/${order}/refund`, { method: "POST", ...options });

async function pending(gate, count = 1) {
  await expect.poll(() => gate.approvals("pending")).toHaveLength(count);
  return (await gate.approvals("pending"))[0];
}

test("a stop covers its subject and nobody else, until it is resumed", async () => {
  const w = await startWorld();
  for (const [whom, sandboxes, stopped] of [
    [AGENT, ["agent"], [true, false, false, false]],
    [{ sandbox: "pod-0" }, ["agent"], [true, false, false, false]],
    [{ user: "ada@example.com" }, ["agent", "second"], [true, true, false, false]],
    [{ all: true }, ["agent", "bobs", "second"], [true, true, true, false]],
  ]) {
    expect(await w.stop(whom)).toMatchObject({ status: 200, confirmed: true, unconfirmed: [], sandboxes });
    expect(await w.stopped()).toEqual(stopped);
    const explain = (sandbox) => w.api("POST", "explanations", { sandbox, request: { method: "GET", url: ORDER } });
    const explained = await Promise.all(["agent", "second", "bobs"].map(explain));
    expect(explained.map(({ error }) => error === "stopped")).toEqual(stopped.slice(0, 3));
    expect(await w.resume(whom)).toMatchObject({ confirmed: true, stops: [{ by: "tenant" }], remaining: [] });
    expect(await w.stopped()).toEqual(NOBODY);
  }
});

test("all that is open ends on a replica that gets no wake-up, and another sandbox's goes on", async () => {
  const responses = [];
  const answer = ({ url }, response) => responses.push(response) && url !== "/hold" && response.write("data\n");
  const origin = echoing(await startOrigin(answer, { protocol: "https" }));
  const w = await startWorld(openShop(), { origins: { [HOST]: origin, "a.test": origin } });
  const gate = await w.deafReplica();
  const stream = async (host, options) => {
    const { request, response } = start(await openTls(gate, host, options), { path: "/events", host });
    request.end();
    return response;
  };
  const streams = [await stream(HOST), await stream("a.test")];
  const bystander = await stream(HOST, { from: "127.0.0.3" });
  const webSocket = await openWebSocket(gate, `https://${HOST}/socket`);
  const unanswered = send(gate, `https://${HOST}/hold`);
  await expect.poll(() => responses).toHaveLength(4);
  const idle = [await openTls(gate, HOST), (await tunnel(gate, "a.test:443")).socket, await dial(gate.port)];
  const session = await openHttp2(gate, HOST);

  const cut = streams.map((any) => expect(text(any)).rejects.toThrow());
  const atOrigin = [0, 1, 3].map((at) => once(responses[at], "close"));
  const ended = [...idle.map((socket) => closed(socket.resume())), new Promise((done) => session.on("close", done))];
  expect(await w.stop(AGENT)).toMatchObject({ confirmed: true });
  expect(await webSocket.echoes()).toBe(false);
  await Promise.all([...cut, ...atOrigin, ...ended]);
  expect((await unanswered).json().message).toMatch(/stopped this sandbox. It may have been carried out/);
  await expect.poll(() => gate.records().filter(({ detail }) => detail === "stopped")).toHaveLength(4);
  responses[2].end("more");
  expect(await text(bystander)).toBe("data\nmore");
});

test("each protocol is refused in its own form, nothing is dialled, and the agent is not told who or why", async () => {
  const w = await startWorld([...shop(), egress({ allow: [{ host: "*" }], socks5: true })]);
  const { gate } = w;
  await w.stop({ ...AGENT, reason: "a secret" });
  const git = { headers: { "User-Agent": "git/2.39" } };
  const replies = [
    await send(gate, ORDER),
    await send(gate, ORDER, { h2: true }),
    await send(gate, "http://a.test/"),
    await send(gate, "https://tidegate.internal/"),
    await send(gate, `https://${HOST}/a.git/info/refs?service=git-upload-pack`, git),
    await openWebSocket(gate, `https://${HOST}/v1/files/socket`),
    await send(gate, ORDER, { headers: { "X-Tidegate-Session": "another" } }),
    await send(gate, "https://a.test/"),
  ];
  for (const reply of replies) expect(reply).toMatchObject({ status: 403, error: "stopped" });
  expect(replies.map(({ connect }) => connect).indexOf(true)).toBe(7);
  expect(replies[4].headers["content-type"]).toMatch("text/plain");
  expect(replies[0].text).not.toMatch(/secret|tenant/);
  const socks = await dial(gate.socksPort);
  socks.write(Buffer.of(5, 1, 0));
  await readUntil(socks, /../s);
  socks.write(Buffer.of(5, 1, 0, 3, 6, ...Buffer.from("a.test"), 1, 187));
  expect((await readUntil(socks)).charCodeAt(1)).toBe(2);
  expect(gate.dials).toEqual([]);
});

test("what waits is answered, and neither approvals nor grants come back with a resume", async () => {
  const w = await startWorld([...shop(), ...crm([{ action: "*", policy: "ASK" }])], {
    origins: { "mcp.crm.test": await startOrigin() },
  });
  const { gate } = w;
  const grant = async (from) => {
    const sent = refund(gate, "granted", { from });
    await gate.decide(await pending(gate), "session-grant");
    expect((await sent).status).toBe(200);
  };
  await grant("127.0.0.1");
  await grant("127.0.0.3");
  // Approved for a client that has left, and kept for its retry.
  const socket = await openTls(gate, HOST);
  start(socket, {
    method: "POST",
    path: "/v1/orders/kept/refund",
    host: HOST,
    headers: { "Content-Length": "0" },
  }).request.end();
  const kept = await pending(gate);
  socket.destroy();
  await expect.poll(() => pending(gate)).toMatchObject({ waiting: 0 });
  await gate.decide(kept, { decision: "APPROVED" });
  const call = { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "wipe" } };
  const waiting = [refund(gate, 1), send(gate, "https://mcp.crm.test/mcp", { method: "POST", json: call })];
  const card = await pending(gate, 2);

  await w.stop(AGENT);
  const [rest, mcp] = await Promise.all(waiting);
  expect(rest).toMatchObject({ status: 403, error: "stopped" });
  expect(mcp.json().result).toMatchObject({ isError: true, content: [{ text: expect.stringContaining('"stopped"') }] });
  expect(await w.api("POST", `approvals/${card.id}/decision`, { decision: "APPROVED" })).toMatchObject({
    status: 409,
    message: expect.stringContaining("stopped"),
  });
  expect(await gate.approvals("expired")).toMatchObject(Array(2).fill({ decidedVia: "STOP", decidedBy: "tenant" }));
  expect((await w.api("GET", `approvals/${kept.id}`)).outcome).toEqual({ state: "not_sent", reason: "stopped" });
  expect(await listGrants(w.store.db, gate.uidOf())).toMatchObject([{ sandbox: "bobs" }]);

  await w.resume(AGENT);
  for (const order of ["granted", "kept"]) refund(gate, order).catch(() => {});
  await pending(gate, 2);
  expect(w.origin.requests).toHaveLength(2);
});

test("a user's stop ends their pre-approvals, and one sandbox's leaves them to the others", async () => {
  const w = await startWorld();
  const preApproved = [{ kind: "ExternalApp", name: "shop" }];
  await w.api("PUT", "sessions/job", { user: "ada@example.com", preApproved });
  await w.api("PUT", "sessions/bobs", { user: "bob", preApproved });
  const tagged = (from, tag = "job") => refund(w.gate, 1, { from, headers: { "X-Tidegate-Session": tag } });
  await w.stop(AGENT);
  expect([(await tagged("127.0.0.1")).error, (await tagged("127.0.0.2")).status]).toEqual(["stopped", 200]);
  await w.stop({ user: "ada@example.com" });
  expect((await w.resume({ user: "ada@example.com" })).remaining).toMatchObject([{ kind: "sandbox", name: "agent" }]);
  expect((await tagged("127.0.0.3", "bobs")).status).toBe(200);
  tagged("127.0.0.2").catch(() => {});
  expect(await pending(w.gate)).toMatchObject({ sandbox: "second" });
});

test("a new id, a new pod of the same name, a restart and a database that goes back in time lift nothing", async () => {
  const w = await startWorld();
  const { gate, store } = w;
  const [made] = (await w.stop({ ...AGENT, reason: "it loops" })).stops;
  gate.sandboxes.remove(gate.sandbox.uid);
  for (const names of [{ id: "fresh", name: "pod-0" }, { id: "pod-0" }, { id: "agent", name: "pod-1", user: "eve" }]) {
    const again = sandbox(names);
    gate.sandboxes.put(again);
    expect((await send(gate, ORDER)).error).toBe("stopped");
    gate.sandboxes.remove(again.uid);
  }

  await store.db.transaction().execute(async (db) => {
    for (const table of ["stops", "audit"])
      await db.deleteFrom(table).where("namespace_uid", "=", gate.uidOf()).execute();
    await settleRestore(db);
  });
  await expect.poll(w.stops).toEqual([made]);
  expect(await w.audit("event=stop")).toMatchObject([{ decidedBy: "tenant", time: made.stoppedAt }]);
  expect(await w.stopped(await w.deafReplica())).toEqual([true, false, false, false]);
});

test("only the platform lifts the platform's stop, and the audit says who did what and why", async () => {
  const w = await startWorld();
  expect([(await w.stop(AGENT, "approver")).status, (await w.resume(AGENT, "auditor")).status]).toEqual([403, 403]);
  await w.stop({ ...AGENT, reason: "it loops" });
  await w.stop(AGENT);
  await w.stop({ ...AGENT, reason: "leak\u0000" }, "platform");
  expect(await w.stops()).toMatchObject([
    { by: "platform", platform: true },
    { by: "tenant", platform: false, reason: "it loops", via: "api", kind: "sandbox", name: "agent" },
  ]);
  for (const sandbox of ["agent", "pod-0"])
    expect(await w.resume({ sandbox })).toMatchObject({ status: 403, message: expect.stringContaining("platform") });
  expect(await w.resume({ all: true })).toMatchObject({ stops: [], remaining: [{}, {}] });
  expect((await w.resume({ ...AGENT, reason: "mended" }, "platform")).stops).toHaveLength(2);
  expect(await w.audit("result=stop&sandbox=agent")).toMatchObject([
    ...Array(2).fill({ event: "resume", decidedBy: "platform", decisionReason: "mended" }),
    { event: "stop", decidedBy: "platform", decisionReason: "leak\ufffd" },
    { event: "stop", decidedBy: "tenant", decisionReason: "it loops", namespace: "team-a" },
  ]);
});

test("a label stops by itself, is stored, and outlasts its pod", async () => {
  const w = await startWorld();
  const { gate } = w;
  const label = (labels) => gate.sandboxes.put({ ...gate.sandbox, labels });
  const waiting = refund(gate, 1);
  await pending(gate);
  label(STOP_LABEL);
  expect((await waiting).error).toBe("stopped");
  await expect.poll(() => gate.approvals("expired")).toMatchObject([{ decidedVia: "STOP" }]);
  expect(await w.stops()).toMatchObject([{ via: "label", by: null }]);
  expect(await w.resume(AGENT)).toMatchObject({ status: 409, error: "labelled" });
  label({});
  await expect.poll(w.stopped).toEqual(NOBODY);

  label({ "tidegate.dev/stop": "" });
  await expect.poll(w.stops).toHaveLength(1);
  gate.sandboxes.remove(gate.sandbox.uid);
  gate.sandboxes.put(sandbox());
  await expect.poll(w.stopped).toEqual([true, false, false, false]);
  await w.resume(AGENT);
  expect(await w.stopped()).toEqual(NOBODY);
});

test("a container is stopped by its name, through a restart, or by its label", async () => {
  const w = await startWorld();
  const run = (StartedAt, labels) => {
    const Labels = { "tidegate.dev/sandbox-id": "job-7", ...labels };
    const NetworkSettings = { Networks: { bridge: { IPAddress: "127.0.0.9" } } };
    const container = {
      Id: "c",
      Name: "/box",
      State: { StartedAt },
      Config: { Labels },
      HostConfig: {},
      NetworkSettings,
    };
    const made = sandboxIn(container, {}, { namespace: "team-a", isNamespace: () => true, generationAt: () => 1 });
    w.gate.sandboxes.put(made);
    return () => w.gate.sandboxes.remove(made.uid);
  };
  const refusal = async () => (await send(w.gate, ORDER, { from: "127.0.0.9" })).error;
  const endFirst = run("2030-01-01");
  expect((await w.stop({ sandbox: "box" })).sandboxes).toEqual(["job-7"]);
  endFirst();
  const endSecond = run("2030-01-02");
  expect(await refusal()).toBe("stopped");
  await w.resume({ sandbox: "job-7" });
  expect(await refusal()).toBeUndefined();
  endSecond();
  run("2030-01-03", STOP_LABEL);
  expect(await refusal()).toBe("stopped");
});

test("a person sees the stops that concern them, and can lift none", async () => {
  const w = await startWorld();
  for (const whom of [AGENT, { sandbox: "bobs" }, { user: "bob" }, { user: "eve" }, { all: true }]) await w.stop(whom);
  const bob = await byOidc(w, "bob");
  const { items } = (await call(w, bob, "GET", "namespaces/team-a/stops")).body;
  expect(items.map(({ name }) => name)).toEqual([null, "bob", "bobs"]);
  expect((await call(w, bob, "POST", "namespaces/team-a/resume", { user: "bob" })).status).toBe(403);
});

test("a replica that is silent, or of a release without stops, is named", async () => {
  const w = await startWorld(shop(), { readyReplicas: () => ["silent"] });
  const { db } = w.store;
  await recordReplica(db, "older", {});
  await sql`update replicas set revision = 1e15 where name = 'older'`.execute(db);
  onTestFinished(async () => void (await db.deleteFrom("replicas").where("name", "=", "older").execute()));
  expect(await w.stop(AGENT)).toMatchObject({ confirmed: false, unconfirmed: ["older", "silent"] });
});

test("bad input stops nothing, and a tenant's stops cannot crowd out the platform's", async () => {
  const w = await startWorld();
  for (const body of [{}, { ...AGENT, all: true }, { all: false }, { user: "" }, { user: "a\nb" }, { users: "ada" }])
    expect((await w.stop(body)).status, JSON.stringify(body)).toBe(400);
  expect(await w.stop({ sandbox: "agnet" })).toMatchObject({ status: 404, message: expect.stringContaining("agnet") });
  expect(await w.stops()).toEqual([]);
  await sql`
    insert into stops (id, namespace_uid, namespace, kind, names, via, platform, revision)
    select gen_random_uuid(), ${w.gate.uidOf()}, 'team-a', 'user', array[n::text], 'api', false, 0
    from generate_series(1, 1000) n`.execute(w.store.db);
  const statuses = [await w.stop(AGENT), await w.stop({ all: true }), await w.stop(AGENT, "platform")];
  expect(statuses.map(({ status }) => status)).toEqual([403, 200, 200]);
});
