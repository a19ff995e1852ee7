import { expect, test } from "vitest";
import { basic, closed, dial, openTls, readUntil, send, tunnel } from "../../support/client.ts";
import { egress, sandbox, shop, startGate } from "../../support/gate.ts";
import { startOrigin } from "../../support/origin.ts";

const ORDER = "https://api.shop.test/v1/orders/1";

async function setUp(resources = shop()) {
  const origin = await startOrigin();
  return { origin, gate: await startGate(resources, { origins: { "api.shop.test": origin, "a.test": origin } }) };
}

test("an unknown address is refused, whatever it claims to be", async () => {
  const { gate, origin } = await setUp();
  const proxyHeaders = { "X-Forwarded-For": "127.0.0.1", Forwarded: "for=127.0.0.1" };
  const replies = await Promise.all(
    [ORDER, "http://a.test/"].map((url) => send(gate, url, { from: "127.0.0.9", proxyHeaders })),
  );
  expect(replies).toMatchObject(Array(2).fill({ status: 403, error: "unidentified_sandbox" }));
  expect(origin.connections).toBe(0);
  await expect.poll(gate.records).toMatchObject(Array(2).fill({ reason: "unidentified_sandbox", source: "127.0.0.9" }));
});

test("a pod that the watch names a moment late is served", async () => {
  const { gate } = await setUp();
  const listeners = gate.sandboxes.listenerCount("change");
  const reply = send(gate, ORDER, { from: "127.0.0.3" });
  await expect.poll(() => gate.sandboxes.listenerCount("change")).toBe(listeners + 1);
  gate.sandboxes.put(sandbox({ addresses: ["127.0.0.3"] }));
  expect((await reply).status).toBe(200);
});

test("an address that two running sandboxes claim is refused loudly, and a terminating one yields", async () => {
  const { gate } = await setUp();
  gate.sandboxes.put(sandbox({ id: "next", user: "lin@example.com" }));
  expect((await send(gate, ORDER)).error).toBe("unidentified_sandbox");
  expect(gate.lines).toContainEqual(
    expect.objectContaining({ level: "error", event: "address_contested", claimants: ["team-a/agent", "team-a/next"] }),
  );
  gate.sandboxes.put({ ...gate.sandbox, terminating: true });
  expect((await send(gate, ORDER)).status).toBe(200);
  await expect.poll(() => gate.records().at(-1)).toMatchObject({ sandbox: "next", user: "lin@example.com" });
});

test("every connection closes when its sandbox ends, and no other's", async () => {
  const { gate, origin } = await setUp();
  gate.sandboxes.put(sandbox({ id: "other", addresses: ["127.0.0.2"] }));
  const [intercepted, spliced] = [await openTls(gate, "api.shop.test"), await openTls(gate, "a.test")];
  const others = await openTls(gate, "a.test", { from: "127.0.0.2" });
  gate.sandboxes.remove(gate.sandbox.uid);
  await Promise.all([intercepted, spliced].map((socket) => closed(socket.resume())));
  await expect.poll(() => origin.sockets.size).toBe(1);
  others.write("GET / HTTP/1.1\r\nHost: a.test\r\n\r\n");
  expect(await readUntil(others, /ok$/)).toMatch(/^HTTP\/1.1 200/);
});

test("a connection stays with the sandbox that opened it when its address is reused", async () => {
  const { gate } = await setUp();
  const socket = await openTls(gate, "api.shop.test");
  gate.sandboxes.put({ ...gate.sandbox, terminating: true });
  gate.sandboxes.put(sandbox({ id: "next", user: "lin@example.com" }));
  socket.write("GET /v1/orders/1 HTTP/1.1\r\nHost: api.shop.test\r\n\r\n");
  await readUntil(socket, /ok$/);
  await expect.poll(gate.records).toMatchObject([{ sandbox: "agent", user: "ada@example.com" }]);
});

test("a sandbox with a password gets a challenge, on a connection that says it closes", async () => {
  const { gate } = await setUp();
  gate.sandboxes.put({ ...gate.sandbox, addresses: "any", password: "open:sesame" });
  const bare = await tunnel(gate, "api.shop.test:443");
  expect(bare).toMatchObject({ status: 407, error: "proxy_authentication_required" });
  expect(bare.text).toMatch(/Proxy-Authenticate: Basic realm=.*Connection: close/s);
  expect(gate.audited).toEqual([]);
  const as = (password) => ({
    from: "127.0.0.5",
    proxyHeaders: { "Proxy-Authorization": basic("tidegate", password) },
  });
  expect((await send(gate, ORDER, as("open"))).status).toBe(407);
  expect((await send(gate, "http://a.test/", as(""))).status).toBe(407);
  expect((await send(gate, ORDER, as("open:sesame"))).status).toBe(200);
});

test("a sandbox is refused if its namespace is not served, or if no EgressPolicy selects it", async () => {
  const { gate } = await setUp([egress({ podSelector: { matchLabels: { tier: "web" } }, allow: [{ host: "*" }] })]);
  expect((await send(gate, "https://a.test/")).error).toBe("destination_blocked");
  gate.sandboxes.put({ ...gate.sandbox, labels: { tier: "web" } });
  expect((await send(gate, "https://a.test/")).status).toBe(200);
  gate.configuration.deleteNamespace("team-a");
  expect((await send(gate, "https://a.test/")).error).toBe("unidentified_sandbox");
});

test("a reset at any stage leaves the gate serving", async () => {
  const { gate } = await setUp();
  (await dial(gate.port)).resetAndDestroy();
  (await dial(gate.socksPort)).resetAndDestroy();
  const early = await dial(gate.port);
  early.write("CONNECT api.shop.test:443 HTTP/1.1\r\n\r\n", () => early.resetAndDestroy());
  for (const host of ["api.shop.test", "a.test"]) {
    (await tunnel(gate, `${host}:443`)).socket.resetAndDestroy();
    const { socket } = await tunnel(gate, `${host}:443`);
    socket.write(Buffer.from([22, 3, 1, 2, 0, 1]), () => socket.resetAndDestroy());
  }
  expect((await send(gate, ORDER)).status).toBe(200);
});
