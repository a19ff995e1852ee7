// What a sandbox has done changes what it may do.
import { once } from "node:events";
import { describe, expect, test, vi } from "vitest";
import { INLINE } from "../../../dataplane/workers/jobs.ts";
import { putSession } from "../../../lib/approvals/sessions.ts";
import { MAX_NAMES } from "../../../lib/leases/histories.ts";
import { closed, openTls, send, start } from "../../support/client.ts";
import { crm, egress, floor, policy, resource, sandbox, secret, shop } from "../../support/gate.ts";
import { openWebSocket } from "../../support/web-socket.ts";
import {
  ASKING,
  allow,
  BECAUSE,
  CLOSING,
  GMAIL,
  MAIL,
  onlyGets,
  pending,
  post,
  readMail,
  startWorld,
  UNREAD,
  WEB,
} from "./world.ts";

const FILE = "https://api.shop.test/v1/files/a";
const upload = (gate, options) => send(gate, FILE, { method: "PUT", body: "a secret", ...options });
const afterMail = (verdict, when = 'did("gmail.*.read")') => [
  ...[...GMAIL, ...shop()],
  policy([{ action: "files", policy: verdict, when }]),
];
const statusOf = async (reply) => (await reply).status;

describe("an EgressPolicy's rule", () => {
  test("gives the open web until mail has been read, and then asks, saying why", async () => {
    const resolved = [];
    const resolve = async (name) => resolved.push(name) && ["127.0.0.1"];
    const { gate, sentTo } = await startWorld(ASKING, { asks: true, resolve });
    expect(await post(gate)).toMatchObject({ status: 200, signer: "origin" });
    expect(await statusOf(readMail(gate))).toBe(200);

    const posting = post(gate);
    const card = await pending(gate);
    expect(card.card.notes[0]).toMatch(/^This is asked because this agent read Gmail at \d\d:\d\d/);
    expect(sentTo("a.test")).toHaveLength(1);
    await gate.decide(card, { decision: "APPROVED" });
    expect(await statusOf(posting)).toBe(200);

    // A name can spell a secret, so it is not looked up before a yes.
    const spelling = send(gate, "https://secret.b.test/");
    await gate.decide(await pending(gate), { decision: "REJECTED" });
    expect([(await spelling).error, resolved]).toEqual(["user_rejected", []]);
  });

  test("belongs to the sandbox, whatever its session tag, and to no other", async () => {
    const { gate, sentTo } = await startWorld(CLOSING);
    gate.sandboxes.put(sandbox({ id: "other", addresses: ["127.0.0.2"] }));
    await readMail(gate, { headers: { "X-Tidegate-Session": "one" } });
    const refused = await post(gate, { proxyHeaders: { "X-Tidegate-Session": "two" } });
    expect(refused).toMatchObject({
      error: "destination_blocked",
      text: expect.stringMatching(BECAUSE),
      signer: "gate",
    });
    await vi.waitFor(() => expect(gate.records().at(-1).detail).toBe("history"));
    expect([await statusOf(readMail(gate)), await statusOf(post(gate, { from: "127.0.0.2" }))]).toEqual([200, 200]);
    expect(sentTo("a.test")).toHaveLength(1);
  });

  test("outlives a container's restart, and not a new sandbox of the same name", async () => {
    const { gate } = await startWorld(CLOSING);
    const become = (fields) => {
      for (const { uid } of gate.sandboxes.all()) gate.sandboxes.remove(uid);
      gate.sandboxes.put(sandbox(fields));
    };
    become({ lastingUid: "container" });
    await readMail(gate);
    become({ lastingUid: "container" });
    expect(await statusOf(post(gate))).toBe(403);
    become({});
    expect(await statusOf(post(gate))).toBe(200);
  });

  test("is not set off by an action that is refused", async () => {
    const denied = policy([{ action: "*", policy: "DENY" }], { targetRef: { kind: "ExternalApp", name: "gmail" } });
    const { gate } = await startWorld([...CLOSING, denied]);
    expect([await statusOf(readMail(gate)), await statusOf(post(gate))]).toEqual([403, 200]);
  });

  test("does not refuse the very request that makes it false", async () => {
    const { gate } = await startWorld([...GMAIL, egress({ allow: [{ host: "*", when: UNREAD }] })]);
    expect([await statusOf(readMail(gate)), await statusOf(readMail(gate))]).toEqual([200, 403]);
  });

  test("closes an internal host too", async () => {
    const { gate, origin } = await startWorld(CLOSING);
    const at = { host: "127.0.0.1", port: origin.port };
    const rules = [{ preset: "apps" }, { host: at.host, when: UNREAD }, { host: at.host, ports: [1] }];
    gate.apply([...GMAIL, egress({ allow: rules, internal: [at] })]);
    const reach = () => statusOf(send(gate, `https://${at.host}:${at.port}/`));
    expect([await reach(), await statusOf(readMail(gate)), await reach()]).toEqual([200, 200, 403]);
  });

  test("finds an action again after its pattern is edited, or taken away and put back", async () => {
    const { gate } = await startWorld(CLOSING);
    await readMail(gate);
    const under = (pattern) => {
      gate.apply([...GMAIL, allow({ host: "*", when: pattern && `!did("${pattern}")` })]);
      return statusOf(post(gate));
    };
    const statuses = [];
    for (const pattern of ["gmail.*.read", "gmail.threads.read", undefined, "*.messages.*"])
      statuses.push(await under(pattern));
    expect(statuses).toEqual([403, 200, 200, 403]);
  });

  test("asks again about a host that was allowed before the read, and keeps a no", async () => {
    const rules = [
      { host: "*", policy: "ASK", when: UNREAD },
      { host: "*", policy: "ASK" },
    ];
    const { gate } = await startWorld([...GMAIL, allow(...rules)], { asks: true });
    const answered = async (url, decision) => {
      const reply = send(gate, url);
      await gate.decide(await pending(gate), { decision });
      return statusOf(reply);
    };
    expect([await answered(WEB, "APPROVED"), await answered("http://b.test/", "REJECTED")]).toEqual([200, 403]);
    await readMail(gate);
    expect((await send(gate, "http://b.test/")).error).toBe("user_rejected");
    expect([await answered(WEB, "APPROVED"), await statusOf(send(gate, WEB))]).toEqual([200, 200]);
  });

  test("keeps hiding the secret of a rule that no longer holds", async () => {
    const value = "platform-secret-0123456789";
    const rule = {
      host: "a.test",
      when: UNREAD,
      secret: { header: "X-Key", secretKeyRef: { name: "key", key: "key" } },
    };
    const resources = [
      ...GMAIL,
      secret("key", { key: value }, "tidegate-system"),
      allow(rule, { host: "*", intercept: "Always" }),
    ];
    const { gate, sentTo } = await startWorld(resources, { answer: (_, response) => response.end(value) });
    await readMail(gate);
    expect(await send(gate, WEB)).toMatchObject({ status: 200, text: expect.not.stringContaining(value) });
    expect(sentTo("a.test")[0].headers["x-key"]).toBeUndefined();
  });
});

describe("a rule of an app", () => {
  test("denies after the read, saying why, also where a worker judges", async () => {
    const { gate } = await startWorld(afterMail("DENY", 'did("gmail.*.read") && size(body.text) > 0'));
    const large = { body: undefined, json: { text: "x".repeat(INLINE.jsonBytes) } };
    expect(await statusOf(upload(gate, large))).toBe(200);
    await readMail(gate);
    for (const options of [large, { body: undefined, json: { text: "x" } }])
      expect(await upload(gate, options)).toMatchObject({
        error: "policy_denied",
        text: expect.stringMatching(BECAUSE),
      });
    expect(gate.plane.workers.pids).not.toEqual([]);
    expect((await send(gate, "https://api.shop.test/v1/orders/1", { method: "DELETE" })).text).not.toMatch(BECAUSE);
  });

  test("is still recorded for while its app is closed by a fault", async () => {
    const { gate } = await startWorld([
      ...afterMail("DENY"),
      policy([{ action: "typo", policy: "DENY" }], {}, "broken"),
    ]);
    await readMail(gate);
    gate.apply(afterMail("DENY"));
    expect((await upload(gate)).text).toMatch(BECAUSE);
  });

  test("of a floor holds although a tenant has given the mailbox other names", async () => {
    const own = resource("ExternalApp", "post", {
      urls: ["https://gmail.googleapis.com/*"],
      actions: [{ id: "any", default: "ALWAYS", match: [{ path: "/{path...}" }] }],
    });
    const rules = [{ action: "gmail.threads.read", policy: "DENY", when: 'did("gmail.messages.read")' }];
    const { gate } = await startWorld([own, floor(rules, { provider: "gmail" })]);
    const thread = () => send(gate, `${MAIL}/threads/1`);
    expect([await statusOf(thread()), await statusOf(readMail(gate))]).toEqual([200, 200]);
    expect((await thread()).text).toMatch(/ClusterActionPolicy.*now that this agent read Gmail at/);
  });

  test("that allows an action once lets one of many at a time through, on two replicas", async () => {
    const world = await startWorld([...shop(), policy([{ action: "files", policy: "DENY", when: 'did("files")' }])]);
    const gates = [world.gate, await world.join()];
    const statuses = await Promise.all([0, 1, 0, 1, 0, 1].map((index) => statusOf(upload(gates[index]))));
    expect([statuses.toSorted(), world.origin.requests.length]).toEqual([[200, 403, 403, 403, 403, 403], 1]);
  });

  test("asks although the session is pre-approved, and a grant lasts until the agent reads something else", async () => {
    const { gate } = await startWorld(afterMail("ASK", 'did("gmail.*.read") || did("orders.read")'), { asks: true });
    const preApproved = [{ kind: "ExternalApp", name: "shop" }];
    await putSession(gate.store.db, gate.uidOf(), { id: "s", user: gate.sandbox.user, preApproved, expiresAt: null });
    const tagged = { headers: { "X-Tidegate-Session": "s" } };
    for (const read of [() => readMail(gate), () => send(gate, "https://api.shop.test/v1/orders/1")]) {
      await read();
      const reply = upload(gate, tagged);
      const card = await pending(gate);
      expect(card.card.notes.join()).toMatch(BECAUSE);
      await gate.decide(card, "session-grant");
      expect([await statusOf(reply), await statusOf(upload(gate, { ...tagged, body: "more" }))]).toEqual([200, 200]);
    }
  });
});

describe("what is open", () => {
  test.each([
    ["refuses", CLOSING],
    ["asks", ASKING],
  ])("on any replica is closed before the read goes out, where the policy then %s", async (_, resources) => {
    const world = await startWorld(resources, { asks: true, streaming: true, answer: onlyGets });
    const other = await world.join();
    const splices = [await openTls(world.gate, "a.test"), await openTls(other, "a.test")];
    const socket = await openWebSocket(other, "http://b.test/");
    expect(await socket.echoes()).toBe(true);
    const arrived = once(world.origin.server, "request");
    const sending = start(await openTls(other, "a.test"), { method: "POST", path: "/", host: "a.test" });
    sending.request.write("harmless");
    const [uploading] = await arrived;
    let received = "";
    uploading.on("data", (chunk) => (received += chunk));

    expect(await statusOf(readMail(world.gate))).toBe(200);
    sending.request.write("a secret");
    socket.client.send("a secret", () => {});
    await Promise.all([...splices.map((any) => closed(any.resume())), closed(socket.socket), closed(uploading.socket)]);
    expect([received, world.plain.messages]).toEqual(["harmless", ["{}"]]);
    await vi.waitFor(() =>
      expect(other.records().map(({ detail }) => detail)).toEqual(["history", "history", "history"]),
    );
  });

  test("ends as an upload to an app if a rule now asks about it, and what no condition concerns goes on", async () => {
    const responses = [];
    const answer = ({ url }, response) => (url.includes("gmail") ? response.end() : responses.push(response));
    const { gate } = await startWorld(afterMail("ASK"), { asks: true, streaming: true, answer });
    const host = "api.shop.test";
    const sending = start(await openTls(gate, host), { method: "PUT", path: "/v1/files/a", host });
    sending.request.write("harmless");
    const reading = send(gate, `https://${host}/v1/orders/1`);
    await vi.waitFor(() => expect(responses).toHaveLength(2), 20_000);
    await readMail(gate);
    for (const response of responses) response.end("ok");
    expect(await sending.whole()).toMatchObject({ status: 502, text: expect.stringMatching(BECAUSE) });
    expect(await statusOf(reading)).toBe(200);
  });
});

describe("an action counts", () => {
  const call = (name, id = 1) => ({ jsonrpc: "2.0", id, method: "tools/call", params: { name } });
  const mcp = (gate, json) => send(gate, "https://mcp.crm.test/mcp", { method: "POST", json });
  const all = policy([{ action: "*", policy: "ALWAYS" }], { targetRef: { kind: "ExternalApp", name: "gmail" } }, "all");
  const under = (pattern) => [
    ...GMAIL,
    all,
    ...crm([{ action: "*", policy: "ALWAYS" }]),
    allow({ host: "*", when: `!did("${pattern}")` }),
  ];
  const form = { "Content-Type": "application/x-www-form-urlencoded" };
  const overriding = { method: "POST", headers: { "X-HTTP-Method-Override": "GET" } };

  test("under each name that it has, however it is spelt", async () => {
    const { gate } = await startWorld(CLOSING);
    const cases = [
      ["gmail.messages.read", true, () => send(gate, `${MAIL}/messages/1`, overriding)],
      [
        "gmail.messages.read",
        true,
        () => send(gate, `${MAIL}/messages/1`, { method: "POST", headers: form, body: "_method=GET" }),
      ],
      ["gmail.messages.read", false, () => send(gate, `${MAIL}/threads/1`)],
      ["gmail.*", true, () => send(gate, `${MAIL}/unheard-of`)],
      ["crm.find_*", true, () => mcp(gate, [call("other"), call("FIND_contact", 2)])],
      ["crm.*", true, () => mcp(gate, { jsonrpc: "2.0", id: 1, method: "resources/read", params: { uri: "crm://1" } })],
      ["crm.*", false, () => mcp(gate, { jsonrpc: "2.0", id: 1, method: "initialize", params: {} })],
      ["gmail.*", false, () => mcp(gate, call("gmail.messages.read"))],
    ];
    for (const [pattern, counts, act] of cases) {
      gate.sandboxes.remove(gate.sandboxes.all()[0].uid);
      gate.sandboxes.put(sandbox());
      gate.apply(under(pattern));
      expect([`${act}`, await statusOf(act()), await statusOf(post(gate))]).toEqual([
        `${act}`,
        200,
        counts ? 403 : 200,
      ]);
    }
  });

  test("as all that a batch might be", async () => {
    const { gate } = await startWorld(under("gmail.threads.read"), { asks: true });
    const batch = send(gate, "https://gmail.googleapis.com/batch/gmail/v1", { method: "POST", body: "--b--" });
    const card = await pending(gate);
    expect(await statusOf(post(gate))).toBe(200);
    await gate.decide(card, { decision: "APPROVED" });
    expect([await statusOf(batch), await statusOf(post(gate))]).toEqual([200, 403]);
  });

  test("even after a sandbox has filled its history with names of its own", async () => {
    const world = await startWorld([
      ...under("crm.b*").slice(0, -1),
      allow({ host: "*", when: '!(did("crm.a*") && did("crm.b*"))' }),
    ]);
    const { gate } = world;
    for (let round = 0; round < 5; round++)
      await mcp(
        gate,
        Array.from({ length: 100 }, (_, index) => call(`a${round}_${index}`, index)),
      );
    expect(await statusOf(post(gate))).toBe(200);
    await mcp(gate, call("b"));
    expect(await statusOf(post(gate))).toBe(403);
    const { counts } = await world.counts.read([{ tenant: gate.uidOf(), key: `history ${gate.sandbox.uid}` }]);
    expect(counts[0].count.marks.length).toBeLessThanOrEqual(MAX_NAMES + 100);
  });

  test("which it cannot swell by sending many before the database answers", async () => {
    const world = await startWorld([
      ...under("crm.b*").slice(0, -1),
      allow({ host: "*", when: '!(did("crm.a*") && did("crm.b*"))' }),
    ]);
    const { gate } = world;
    await post(gate);
    const release = gate.link.hang();
    const batch = (start) => Array.from({ length: 100 }, (_, index) => call(`${start}_${index}`, index));
    const replies = [];
    for (const start of ["a1", "a2", "a3", "a4", "b1", "b2", "b3"]) {
      replies.push(mcp(gate, batch(start)));
      await expect.poll(() => gate.plane.limits.held.requests.total).toBe(replies.length);
    }
    release();
    await Promise.all(replies);
    expect(world.sentTo("mcp.crm.test")).toHaveLength(7);
    expect(await statusOf(post(gate))).toBe(403);
    const { counts } = await world.counts.read([{ tenant: gate.uidOf(), key: `history ${gate.sandbox.uid}` }]);
    expect(counts[0].count.marks.length).toBeLessThanOrEqual(MAX_NAMES + 100);
  });
});

test("tidegate.internal says what counts, and what holds now", async () => {
  const { gate } = await startWorld([...afterMail("DENY"), allow({ host: "*", when: UNREAD })]);
  const view = async () =>
    (await send(gate, "http://tidegate.internal/", { headers: { Accept: "application/json" } })).json();
  const filesIn = ({ targets }) => targets.flatMap(({ actions }) => actions).find(({ id }) => id === "files").verdicts;
  const before = await view();
  expect([before.hosts, filesIn(before), before.history[0]]).toEqual([
    [{ host: "*" }],
    ["ALWAYS"],
    { action: "gmail.*", at: null },
  ]);
  await readMail(gate);
  const after = await view();
  expect([after.hosts, filesIn(after)]).toEqual([[], ["DENY"]]);
  expect((await send(gate, "http://tidegate.internal/")).text).toMatch(/- gmail\.\*: done at \d\d:\d\d/);
});
