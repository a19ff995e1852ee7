// A history under a database that is down or has gone back in time, and on a replica that was paused.
import { once } from "node:events";
import { expect, test, vi } from "vitest";
import { TooManyCounts } from "../../../lib/leases/leases.ts";
import { DatabaseDown, DiskFull } from "../../../lib/store/database-down.ts";
import { closed, dial, openTls, send, start } from "../../support/client.ts";
import { policy, sandbox, shop } from "../../support/gate.ts";
import { openWebSocket } from "../../support/web-socket.ts";
import { ASKING, allow, CLOSING, GMAIL, leap, onlyGets, pending, post, readMail, startWorld, UNREAD } from "./world.ts";

const LAPSED_MS = 11_000;
const ORDER = "https://api.shop.test/v1/orders/1";
const statusOf = async (reply) => (await reply).status;

test("a sandbox whose conditions name nothing never reaches the database, and a warm request waits for none", async () => {
  const { gate } = await startWorld([...GMAIL, allow({ host: "*" })]);
  expect([await statusOf(readMail(gate)), gate.link.queries]).toEqual([200, 0]);
  gate.apply(CLOSING);
  await readMail(gate);
  const release = gate.link.hang();
  expect([await statusOf(readMail(gate)), await statusOf(post(gate))]).toEqual([200, 403]);
  release();
});

test("what cannot be recorded is not sent, and is not recorded later", async () => {
  const { gate, origin } = await startWorld([...CLOSING, ...shop()]);
  gate.link.down = true;
  expect(await readMail(gate)).toMatchObject({ status: 503, text: expect.stringContaining("cannot record it") });
  expect(origin.requests).toEqual([]);
  expect(await statusOf(send(gate, ORDER))).toBe(200);
  gate.link.down = false;
  await vi.waitFor(async () => expect(await statusOf(post(gate))).toBe(200), 20_000);
});

test.for([
  ["its database does not answer", new DatabaseDown("cut off")],
  ["the disk of its state folder is full", new DiskFull()],
  ["this namespace has too many counts in use", new TooManyCounts()],
])("a refusal says that %s", async ([why, error]) => {
  const { gate } = await startWorld(CLOSING);
  Object.assign(gate.link, { down: true, error });
  expect((await readMail(gate)).text).toContain(`cannot record it, because ${why}.`);
  expect((await send(gate, "http://b.test/")).text).toContain(`cannot tell, because ${why}.`);
});

test("a policy in Audit mode is told the history, and refuses nothing for want of it", async () => {
  const rules = [{ action: "orders.read", policy: "DENY", when: 'did("gmail.*")' }];
  const { gate } = await startWorld([...GMAIL, ...shop(), policy(rules, { mode: "Audit" })]);
  gate.link.down = true;
  expect([await statusOf(readMail(gate)), await statusOf(send(gate, ORDER))]).toEqual([200, 200]);
  gate.link.down = false;
  await readMail(gate);
  await send(gate, ORDER);
  await vi.waitFor(() =>
    expect(gate.records().at(-1)).toMatchObject({ action: "orders.read", audit: { policy: "DENY" } }),
  );
});

test("a policy in Audit mode is told the history when it sees the body", async () => {
  const rules = [{ action: "files", policy: "DENY", when: 'did("gmail.*") || body.secret' }];
  const { gate } = await startWorld([...GMAIL, ...shop(), policy(rules, { mode: "Audit" })]);
  // The gate does not wait for such a body, but copies it.
  const headers = { "Content-Type": "application/json", Expect: "100-continue" };
  const upload = { method: "PUT", headers, body: '{"secret":false}' };
  await send(gate, "https://api.shop.test/v1/files/a", upload);
  await readMail(gate);
  await send(gate, "https://api.shop.test/v1/files/a", upload);
  const uploads = () => gate.records().filter(({ action }) => action === "files");
  await vi.waitFor(() => expect(uploads()).toHaveLength(2));
  expect(uploads().map(({ audit }) => audit?.policy)).toEqual([undefined, "DENY"]);
});

test("a history that is not known counts against a request, whichever way its condition is written", async () => {
  const { gate } = await startWorld(CLOSING);
  gate.link.down = true;
  const READ = 'did("gmail.*")';
  const rules = (...all) => [allow(), policy(all.map(([policy, when]) => ({ action: "orders.read", policy, when })))];
  const cases = [
    [503, post, [allow({ host: "*", when: UNREAD })]],
    [503, post, [allow({ host: "*", when: READ })]],
    [503, post, [allow({ host: "*", policy: "ASK", when: READ }, { host: "*" })]],
    [503, post, [allow({ host: "a.test", methods: ["GET"], when: READ }, { host: "*", intercept: "Always" })]],
    [503, post, [allow({ host: "a.test", ports: [80], when: READ }, { host: "*" })]],
    [200, post, [allow({ host: "a.test" }, { host: "*", when: UNREAD })]],
    [200, post, [allow({ host: "*" }, { host: "*", policy: "ASK", when: READ })]],
    [503, (any) => send(any, ORDER), rules(["DENY", READ])],
    [503, (any) => send(any, ORDER), rules(["ASK", READ])],
    [503, (any) => send(any, ORDER), rules(["ALWAYS", UNREAD], ["DENY"])],
    [200, (any) => send(any, ORDER), rules(["DENY", `${READ} && method == "POST"`])],
  ];
  for (const [status, act, resources] of cases) {
    gate.apply([...GMAIL, ...shop(), ...resources]);
    expect([JSON.stringify(resources), await statusOf(act(gate))]).toEqual([JSON.stringify(resources), status]);
  }
});

const OPEN = {
  async splice(gate, { origin }) {
    const { request } = start(await openTls(gate, "a.test"), { method: "POST", path: "/", host: "a.test" });
    return uploading(request, origin);
  },
  async upload(gate, { plain }) {
    const { request } = start(await dial(gate.port), { method: "POST", path: "http://b.test/", host: "b.test" });
    return uploading(request, plain);
  },
  async WebSocket(gate, { plain }) {
    const { client, socket, echoes } = await openWebSocket(gate, "http://b.test/");
    await echoes();
    const ended = Promise.all([closed(socket), once(plain.peers[0], "close")]);
    return { write: (text) => client.send(text, () => {}), received: ended.then(() => plain.messages.join()) };
  },
};

async function uploading(request, origin) {
  request.write("harmless");
  const [upload] = await once(origin.server, "request");
  let received = "";
  upload.on("data", (chunk) => (received += chunk));
  const ended = closed(upload.socket);
  return { write: (text) => request.write(text), received: ended.then(() => received) };
}

test.each(Object.keys(OPEN))("a read waits for a paused replica, whose open %s then lets nothing out", async (kind) => {
  const world = await startWorld(CLOSING, {
    streaming: true,
    answer: onlyGets,
  });
  const paused = await world.join();
  const { write, received } = await OPEN[kind](paused, world);
  const release = paused.link.hang();
  const reading = readMail(world.gate);
  const id = { tenant: paused.uidOf(), key: `history ${paused.sandbox.uid}` };
  await vi.waitFor(async () => expect((await world.counts.read([id])).counts[0].count.marks).not.toEqual([]), 20_000);
  expect(world.sentTo("gmail.googleapis.com")).toEqual([]);

  leap(LAPSED_MS);
  expect(await statusOf(reading)).toBe(200);
  write("a secret");
  expect(await received).not.toContain("secret");
  const posting = post(paused);
  release();
  expect(await statusOf(posting)).toBe(403);
});

test("after a restore, a replica puts back what it knows, and older sandboxes are taken to have done anything", async () => {
  const world = await startWorld(ASKING, { asks: true });
  const { gate } = world;
  await readMail(gate);
  world.rewind();
  world.rewoundAt = Date.now();
  const id = { tenant: gate.uidOf(), key: `history ${gate.sandbox.uid}` };
  await vi.waitFor(async () => expect((await world.counts.read([id])).counts[0].count.marks).not.toEqual([]), 20_000);

  gate.sandboxes.put(sandbox({ id: "old", addresses: ["127.0.0.2"], createdAt: world.rewoundAt - 1000 }));
  gate.sandboxes.put(sandbox({ id: "new", addresses: ["127.0.0.3"], createdAt: world.rewoundAt + 1000 }));
  expect(await statusOf(post(gate, { from: "127.0.0.3" }))).toBe(200);
  const posting = post(gate, { from: "127.0.0.2" });
  const card = await pending(gate);
  expect(card.card.notes[0]).toMatch(/may have done more than is recorded, since the database was restored at/);
  await gate.decide(card, { decision: "APPROVED" });
  expect(await statusOf(posting)).toBe(200);
});
