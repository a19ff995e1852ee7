import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { putSession } from "../../../lib/approvals/sessions.ts";
import { basic, closed, dial, openHttp2, openTls, send, start } from "../../support/client.ts";
import { egress, openShop, policy, shop, startGate, TOKEN } from "../../support/gate.ts";
import { startOrigin, startRawOrigin } from "../../support/origin.ts";

const REFUND = "https://api.shop.test/v1/orders/7/refund";
const APPROVED = { decision: "APPROVED" };

async function setUp(resources = shop(), options = {}) {
  const origin = await startOrigin(undefined, options);
  const gate = await startGate(resources, { origins: { "api.shop.test": origin }, asks: true });
  const refund = (amount = 5, more = {}) => send(gate, REFUND, { method: "POST", json: { amount }, ...more });
  return { origin, gate, refund };
}

/** Waits for exactly this many pending approvals, and gives the newest. */
async function pending(gate, count = 1) {
  await expect.poll(() => gate.approvals("pending")).toHaveLength(count);
  return (await gate.approvals("pending"))[0];
}

test.each([false, true])(
  "an ASK waits unsent, shows its request, and goes out once approved (HTTP/2: %s)",
  async (h2) => {
    const { gate, origin, refund } = await setUp();
    const reply = refund(5, { h2, headers: { Authorization: "Bearer the-sandboxs-own" } });
    const approval = await pending(gate);
    expect(approval).toMatchObject({
      user: "ada@example.com",
      target: { kind: "ExternalApp", name: "shop" },
      actions: [{ id: "orders.refund", policy: "ASK", rule: "default" }],
      request: { method: "POST", url: REFUND, body: { content: '{"amount":5}', truncated: false } },
    });
    expect(JSON.stringify(approval)).not.toMatch(/sk_live|the-sandboxs-own/);
    expect(origin.connections).toBe(0);

    await gate.decide(approval, APPROVED);
    expect((await reply).status).toBe(200);
    expect(origin.requests).toMatchObject([
      { headers: { authorization: `Bearer ${TOKEN}` }, body: Buffer.from('{"amount":5}') },
    ]);
    await expect
      .poll(gate.records)
      .toMatchObject([{ event: "egress_allow", policy: "ASK", decision: "APPROVED", approval: approval.id }]);
  },
);

test("a rejection's reason reaches the agent, and silence expires", async () => {
  const { gate, origin, refund } = await setUp();
  const reply = refund();
  await gate.decide(await pending(gate), { decision: "REJECTED", reason: "Wrong order." });
  expect((await reply).json()).toEqual({ error: "user_rejected", message: expect.stringContaining("Wrong order.") });
  gate.apply([...shop(), egress({ allow: [{ host: "*" }], approvals: { timeoutSeconds: 1 } })]);
  expect(await refund(6)).toMatchObject({ status: 403, error: "approval_expired" });
  expect(origin.connections).toBe(0);
});

test("an approver sees a compressed body decompressed, and a long one marked as cut", async () => {
  const { gate } = await setUp();
  send(gate, REFUND, {
    method: "POST",
    headers: { "Content-Encoding": "gzip" },
    body: gzipSync("€".repeat(30_000)),
  }).catch(() => {});
  expect((await pending(gate)).request.body).toMatchObject({
    content: "€".repeat(21_845),
    bytes: 90_000,
    truncated: true,
  });
});

test.each(["close", "reset", "cancel"])(
  "after a client's %s nothing is sent, and its retry uses the approval once",
  async (how) => {
    const { gate, origin, refund } = await setUp();
    const h2 = how === "cancel";
    const headers = { "Content-Type": "application/json", "Content-Length": "12", traceparent: "00-first-try" };
    let leave: () => void;
    if (h2) {
      const stream = (await openHttp2(gate, "api.shop.test")).request({
        ":method": "POST",
        ":path": "/v1/orders/7/refund",
        ...headers,
      });
      stream.end('{"amount":5}');
      leave = () => stream.close(8);
    } else {
      const socket = await openTls(gate, "api.shop.test");
      start(socket, { method: "POST", path: "/v1/orders/7/refund", host: "api.shop.test", headers }).request.end(
        '{"amount":5}',
      );
      leave = () => (how === "close" ? socket.end() : socket._parent.resetAndDestroy());
    }
    const approval = await pending(gate);
    leave();
    await expect.poll(gate.records).toMatchObject([{ event: "egress_block", reason: "client_left" }]);
    await gate.decide(approval, APPROVED);

    for (const different of [refund(6, { h2 }), refund(5, { h2, headers: { "X-Account": "other" } })])
      different.catch(() => {});
    await pending(gate, 2);
    expect(origin.connections).toBe(0);
    expect((await refund(5, { h2, headers: { traceparent: "00-second-try" } })).status).toBe(200);
    refund(5, { h2 }).catch(() => {});
    await pending(gate, 3);
    expect(origin.requests).toHaveLength(1);
  },
);

test("of two identical requests that wait together, one approval releases one", async () => {
  const { gate, origin, refund } = await setUp();
  const replies = [refund(), refund()];
  await gate.decide(await pending(gate), APPROVED);
  await gate.decide(await pending(gate), { decision: "REJECTED" });
  expect((await Promise.all(replies)).map(({ status }) => status).sort()).toEqual([200, 403]);
  expect(origin.requests).toHaveLength(1);
});

test("policy is checked again on release, and the newest credential is used", async () => {
  const { gate, origin, refund } = await setUp();
  const denied = refund(1);
  const first = await pending(gate);
  gate.apply([...shop(), policy([{ action: "*", policy: "DENY" }])]);
  await gate.decide(first, APPROVED);
  expect((await denied).error).toBe("policy_denied");

  gate.apply(shop());
  const stricter = refund(2);
  const second = await pending(gate);
  gate.apply([
    ...shop({}, "sk_live_rotated"),
    policy([{ action: "orders.refund", policy: "ASK", approvers: { groups: ["finance"] } }]),
  ]);
  await gate.decide(second, APPROVED);
  const third = await pending(gate);
  expect((await gate.decide(third, APPROVED)).outcome).toBe("not_approver");
  expect(origin.connections).toBe(0);
  await gate.decide(third, APPROVED, { name: "lin", groups: ["finance"] });
  expect((await stricter).status).toBe(200);
  expect(origin.requests[0].headers.authorization).toBe("Bearer sk_live_rotated");
});

test("a request whose sandbox has ended is never sent", async () => {
  const { gate, origin, refund } = await setUp();
  const reply = refund().catch((error) => error);
  const approval = await pending(gate);
  gate.sandboxes.remove(gate.sandbox.uid);
  expect(await reply).toBeInstanceOf(Error);
  await gate.decide(approval, APPROVED);
  await expect.poll(gate.records).toMatchObject([{ event: "egress_block" }]);
  expect(origin.connections).toBe(0);
});

test("a grant covers its action under the same rules, and for unspecified only the same method and path", async () => {
  const { gate, refund } = await setUp();
  const other = (method, path) => send(gate, `https://api.shop.test/v1/${path}`, { method });
  for (const reply of [() => refund(1), () => other("PUT", "coupons/1")]) {
    const waiting = reply();
    await gate.decide(await pending(gate), "session-grant");
    await waiting;
  }
  expect([(await refund(2)).status, (await other("PUT", "coupons/1?again")).status]).toEqual([200, 200]);
  for (const reply of [
    other("PUT", "coupons/2"),
    other("PATCH", "coupons/1"),
    other("PUT", "coupons/1?_method=DELETE"),
  ])
    reply.catch(() => {});
  await pending(gate, 3);

  gate.apply([
    ...shop(),
    policy([
      { action: "orders.refund", policy: "DENY", when: "body.amount > 100" },
      { action: "orders.refund", policy: "ASK", grantable: false },
    ]),
  ]);
  expect((await refund(101)).error).toBe("policy_denied");
  refund(3).catch(() => {});
  expect((await pending(gate, 4)).grantable).toBe(false);
});

test("a tag must name a session of the sandbox's user, and the header beats the proxy user name", async () => {
  const { gate, refund } = await setUp();
  const session = (id, user, preApproved = []) =>
    putSession(gate.store.db, gate.uidOf(), { id, user, preApproved, expiresAt: null });
  await session("nightly", "ada@example.com", [{ kind: "ExternalApp", name: "shop" }]);
  await session("lins", "lin@example.com", [{ kind: "ExternalApp", name: "shop" }]);
  const as = (tag) => ({ proxyHeaders: { "Proxy-Authorization": basic(tag) } });
  expect((await refund(1, as("lins"))).error).toBe("no_active_session");
  expect((await refund(1, as("unknown"))).error).toBe("no_active_session");
  expect((await send(gate, "https://api.shop.test/v1/orders/1", as("unknown"))).status).toBe(200);
  expect((await refund(1, as("nightly"))).status).toBe(200);
  expect((await refund(2, { ...as("lins"), headers: { "X-Tidegate-Session": "nightly" } })).status).toBe(200);
  expect((await send(gate, "https://api.shop.test/v1/orders/1", { method: "DELETE", ...as("nightly") })).error).toBe(
    "policy_denied",
  );
  expect(await gate.approvals("approved")).toMatchObject(
    Array(2).fill({ session: "nightly", decidedVia: "PRE_APPROVAL" }),
  );

  gate.apply([...shop(), egress({ allow: [{ host: "*" }], approvals: { requireSessionTag: true } })]);
  expect((await refund(3)).error).toBe("no_active_session");
  expect((await refund(3, as("nightly"))).status).toBe(200);
});

test("an approved request is not sent again when the origin drops it", async () => {
  let requests = 0;
  const origin = await startRawOrigin(
    (socket) =>
      socket.on("data", (chunk) => {
        if (`${chunk}`.startsWith("GET")) return socket.write("HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n");
        requests++;
        socket.destroy();
      }),
    { tls: true },
  );
  const gate = await startGate(shop(), { origins: { "api.shop.test": origin }, asks: true });
  await send(gate, "https://api.shop.test/v1/orders/1");
  const reply = send(gate, "https://api.shop.test/v1/coupons/1", { method: "PUT" });
  await gate.decide(await pending(gate), APPROVED);
  expect([(await reply).error, requests]).toEqual(["upstream_error", 1]);
});

test("a pipelined request waits its turn, and is not sent if its client leaves", async () => {
  const { gate, origin } = await setUp();
  const socket = await openTls(gate, "api.shop.test");
  socket.write([1, 2].map((id) => `POST /v1/orders/${id}/refund HTTP/1.1\r\nHost: api.shop.test\r\n\r\n`).join(""));
  await pending(gate);
  socket.destroy();
  await expect.poll(gate.records).toMatchObject([{ reason: "client_left" }]);
  expect(await gate.approvals()).toHaveLength(1);
  expect(origin.connections).toBe(0);
});

test("a drain takes no new connection, lets a decision through, and then expires and answers the rest", async () => {
  const { gate, refund } = await setUp();
  const decided = refund(1);
  const approval = await pending(gate);
  const [forgotten, multiplexed] = [refund(2), refund(3, { h2: true })];
  await pending(gate, 3);
  const idle = await openTls(gate, "api.shop.test");

  const patient = gate.plane.drain(60_000);
  await expect(dial(gate.port)).rejects.toThrow("ECONNREFUSED");
  await gate.decide(approval, APPROVED);
  expect(await decided).toMatchObject({ status: 200, headers: { connection: "close" } });

  await gate.plane.drain(0);
  expect([(await forgotten).error, (await multiplexed).error]).toEqual(["approval_expired", "approval_expired"]);
  expect(await gate.approvals("expired")).toMatchObject(Array(2).fill({ decidedVia: "SHUTDOWN" }));
  await Promise.all([patient, closed(idle.resume())]);
});

test("a drain lets a stream finish", async () => {
  let finish: () => void;
  const origin = await startOrigin((_, response) => {
    response.write("one ");
    finish = () => response.end("two");
  });
  const gate = await startGate(openShop(), { origins: { "api.shop.test": origin } });
  const reply = send(gate, "https://api.shop.test/events");
  await expect.poll(() => origin.requests).toHaveLength(1);
  const drained = gate.plane.drain(60_000);
  finish();
  expect((await reply).text).toBe("one two");
  await drained;
});

test("a sandbox can park 256 requests, and the next is refused at once", async () => {
  const { gate, refund } = await setUp();
  const session = await openHttp2(gate, "api.shop.test");
  for (let id = 0; id < 256; id++)
    session
      .request({ ":method": "POST", ":path": `/v1/orders/${id}/refund` }, { endStream: true })
      .on("error", () => {});
  await expect
    .poll(() => gate.lines.filter(({ event }) => event === "approval_requested"), { timeout: 50_000 })
    .toHaveLength(256);
  expect(await refund()).toMatchObject({ status: 429, error: "rate_limited" });
  session.destroy();
});
