import { once } from "node:events";
import { Agent, get } from "node:http";
import { connect } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { issue, TOKEN_ROWS } from "../../../lib/sign-in/sign-ins.ts";
import { kubeCallers } from "../../../operator/api/kube-callers.ts";
import { SPARE_CONNECTIONS } from "../../../operator/api/limits/connections.ts";
import { Lanes } from "../../../operator/api/limits/lanes.ts";
import { LANES } from "../../../operator/api/limits/turns.ts";
import { pgliteBackend } from "../approvals/suite/pglite.ts";
import { createWorld } from "../approvals/suite/world.ts";
import { answer, startFakeApi } from "../kube/fake-api.ts";

const backend = pgliteBackend();
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const account = (namespace, name) => `system:serviceaccount:${namespace}:${name}`;

/** Work that waits until it is opened, and counts who has reached it. */
function barrier() {
  const held = { reached: 0 };
  const opened = new Promise((open) => Object.assign(held, { open }));
  return Object.assign(held, { wait: () => ++held.reached && opened });
}

/** A GET on a connection of its own. */
function ask(w, token, path = "namespaces/team-a/approvals", options = {}) {
  const request = get(`${w.url}/v1/${path}`, {
    agent: false,
    headers: { authorization: `Bearer ${token}` },
    ...options,
  });
  onTestFinished(() => void request.destroy());
  const status = once(request, "response").then(([response]) => response.on("error", () => {}).resume().statusCode);
  status.catch(() => {});
  return { request: request.on("error", () => {}), status };
}

test("the members of a lane take turns, each with a bounded queue, and one who leaves gives up their place", async () => {
  const lanes = new Lanes({ atOnce: 1, waiting: 3, full: "Full." });
  const leave = await lanes.enter("lane");
  const order = [];
  const left = new AbortController();
  const run = (member, signal) => lanes.enter("lane", member, signal).then((end) => order.push(member) && end());
  const all = [run("gone", left.signal), ...times(4, () => run("loud")), run("quiet")];
  left.abort("left");
  (await lanes.enter("another"))();
  leave();
  expect((await Promise.allSettled(all)).flatMap(({ reason }) => reason?.message ?? reason ?? [])).toEqual([
    "left",
    "Full.",
  ]);
  expect(order).toEqual(["loud", "quiet", "loud", "loud"]);
});

test.each([
  ["heavy", "namespaces/team-a/audit", 200],
  ["usual", "namespaces/team-a/approvals/x", 404],
])(
  "a tenant's %s requests wait for each other, also if their clients leave, and no other's",
  async (load, path, ok) => {
    const w = await createWorld(backend());
    const { atOnce } = LANES[load];
    const slow = barrier();
    // However many accounts it makes.
    const names = times(atOnce + 1, (index) => account("team-a", index));
    for (const name of names) w.addCaller(name, [], slow.wait);
    w.addCaller(account("team-b", "platform"));
    const first = names.slice(1).map((name) => ask(w, name, path));
    await expect.poll(() => slow.reached).toBe(atOnce);
    for (const { request } of first) request.destroy();
    const last = ask(w, names[0], path);
    await once(last.request, "finish");
    expect(await ask(w, account("team-b", "platform"), path).status).toBe(ok);
    expect(slow.reached).toBe(atOnce);
    slow.open(true);
    expect(await last.status).toBe(ok);
    expect(w.logged).toEqual([]);
  },
);

test("a platform's calls that wait for providers do not hold up its others", async () => {
  const w = await createWorld(backend());
  const slow = barrier();
  w.addCaller("platform", [], async ({ resource }) => resource !== "users/connect" || slow.wait());
  const path = "namespaces/team-a/users/ada/connect/ExternalApp/shop";
  times(LANES.outbound.atOnce, () => ask(w, "platform", path, { method: "POST" }));
  await expect.poll(() => slow.reached).toBe(LANES.outbound.atOnce);
  expect(await ask(w, "platform", "namespaces/team-a/approvals/x").status).toBe(404);
});

test("a flood of unknown tokens gets a few reviews at a time, and delays no known caller", async () => {
  const reviews = barrier();
  const ada = { name: "ada", groups: [], may: async () => true };
  const w = await createWorld(backend(), { authenticate: async (token) => (token === "ada" ? ada : reviews.wait()) });
  expect(await ask(w, "ada").status).toBe(200);
  const flood = times(2 * LANES.stranger.atOnce, (index) => ask(w, `junk-${index}`));
  await Promise.all(flood.map(({ request }) => once(request, "finish")));
  expect(await ask(w, "ada").status).toBe(200);
  expect(reviews.reached).toBe(LANES.stranger.atOnce);
  reviews.open(undefined);
  expect(new Set(await Promise.all(flood.map(({ status }) => status)))).toEqual(new Set([401]));
});

test("a tenant's access reviews leave room for another's", async () => {
  const api = await startFakeApi();
  const stalled = [];
  api.intercept = ({ body: { spec } }, response) => {
    if (spec.user?.includes("loud")) return stalled.push(response);
    const status = { authenticated: true, audiences: ["tidegate"], user: { username: spec.token }, allowed: true };
    return answer(response, 201, { status });
  };
  const authenticate = kubeCallers(api.kube().client);
  const [loud, quiet] = await Promise.all(["loud", "quiet"].map((namespace) => authenticate(account(namespace, "a"))));
  const read = { verb: "list", resource: "approvals" };
  const flood = times(40, (index) => loud.may({ ...read, namespace: `n${index}` }));
  await expect.poll(() => stalled).toHaveLength(8);
  expect(await quiet.may({ ...read, namespace: "quiet" })).toBe(true);
  api.intercept = (_, response) => answer(response, 201, {});
  for (const response of stalled) answer(response, 201, {});
  expect(await Promise.all(flood)).not.toContain(true);
});

test("a caller's event streams are bounded, and a closed one makes room", async () => {
  const w = await createWorld(backend());
  const slow = barrier();
  w.addCaller("lin");
  // A stream counts from before its permission is known, which spares the database all but one.
  w.addCaller("ada", [], async ({ namespace }) => namespace !== "team-b" || slow.wait());
  times(LANES.callerStreams.atOnce - 1, () => ask(w, "ada", "namespaces/team-b/events"));
  await expect.poll(() => slow.reached).toBe(LANES.callerStreams.atOnce - 1);
  const open = ask(w, "ada", "events");
  expect(await open.status).toBe(200);
  expect(await w.api("GET", "events")).toMatchObject({ status: 429, body: { error: "rate_limited" } });
  expect(await Promise.all([ask(w, "lin", "events").status, ask(w, "ada").status])).toEqual([200, 200]);
  open.request.destroy();
  await expect.poll(() => ask(w, "ada", "events").status).toBe(200);
});

test("idle connections make way for new ones, and one that is being served stays", async () => {
  const w = await createWorld(backend());
  const slow = barrier();
  w.addCaller("lin", [], slow.wait);
  const served = ask(w, "lin");
  await expect.poll(() => slow.reached).toBe(1);
  const idle = [];
  onTestFinished(() => idle.forEach((socket) => void socket.destroy()));
  while (idle.length <= SPARE_CONNECTIONS) {
    const batch = times(64, () => connect(w.server.address).on("error", () => {}));
    idle.push(...batch);
    await Promise.all(batch.map((socket) => once(socket.resume(), "connect")));
  }
  await expect.poll(() => idle[0].destroyed).toBe(true);
  expect(await ask(w, "ada", undefined, { agent: new Agent() }).status).toBe(200);
  slow.open(true);
  expect(await served.status).toBe(200);
});

test("one pipelined request is answered in its turn, and a pile of them ends the connection", async () => {
  const w = await createWorld(backend());
  async function pipeline(count) {
    const head = "GET /v1/me HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer ada\r\n";
    const socket = connect(w.server.address).on("error", () => {});
    let text = "";
    socket
      .on("data", (chunk) => (text += chunk))
      .write(`${`${head}\r\n`.repeat(count - 1)}${head}Connection: close\r\n\r\n`);
    await new Promise((closed) => socket.once("close", closed));
    return text.match(/HTTP\/1.1 200/g)?.length ?? 0;
  }
  expect([await pipeline(2), await pipeline(100), await pipeline(1)]).toEqual([2, 0, 1]);
});

test("a namespace that has stored its quota can still delete, and others can still store", async () => {
  const w = await createWorld(backend(), { quotaBytes: 1024 });
  const put = (id, namespace) => w.api("PUT", `sessions/${id}`, { user: "ada" }, { namespace });
  expect([(await put("a")).status, (await put("b")).status]).toEqual([200, 200]);
  expect(await put("c")).toMatchObject({ status: 403, body: { error: "quota_exceeded" } });
  expect((await w.api("POST", "users/ada/links")).status).toBe(403);
  expect((await w.api("PATCH", "sandboxes/agent/inject", { key: {} })).status).toBe(403);
  expect((await w.api("PATCH", "sandboxes/agent/inject", { key: null })).body.error).toBe("not_found");
  expect((await put("c", "team-b")).status).toBe(200);
  await w.api("DELETE", "sessions/a");
  expect((await put("c")).status).toBe(200);
});

test("the links that a party's tokens make push out its oldest", async () => {
  const { store, url } = await createWorld(backend());
  const rows = times(TOKEN_ROWS, (index) => ({
    ...{ digest: `old-${index}`, kind: "link", user_name: "caller ada", identity: Buffer.of(0) },
    expires_at: new Date(Date.now() + 60_000 + index),
  }));
  await store.db.insertInto("sign_ins").values(rows).execute();
  await issue(store, "link", { via: "token", token: "t", party: "caller lin" });
  await fetch(`${url}/v1/links`, { method: "POST", headers: { authorization: "Bearer ada" } });
  const kept = (await store.db.selectFrom("sign_ins").select("digest").execute()).map(({ digest }) => digest);
  expect([kept.length, kept.includes("old-0"), kept.includes("old-1")]).toEqual([TOKEN_ROWS + 1, false, true]);
});
