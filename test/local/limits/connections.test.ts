import { once } from "node:events";
import fc from "fast-check";
import { expect, test } from "vitest";
import { serveStartGate } from "../../../dataplane/cluster/start-gate.ts";
import { Quota } from "../../../dataplane/limits/quota.ts";
import { sizesFor } from "../../../dataplane/limits/sizes.ts";
import { Leaves } from "../../../lib/pki/leaves.ts";
import { closed, dial, openHttp2, overHttp2, readUntil, secure, send, tunnel } from "../../support/client.ts";
import { runs } from "../../support/fuzz.ts";
import { egress, gateAuthority, sandbox, shop } from "../../support/gate.ts";
import { GREEDY, LIMITED, MIB, NEIGHBOUR, SIBLING, startCrowd, times } from "./crowd.ts";

const allowanceOf = (size) =>
  new Quota(
    size,
    (uid) => uid.split("/")[0],
    (scope) => scope,
  );

test("whatever others hold, a quota stays within its size, and forgets what is refunded", () => {
  const charge = fc.tuple(fc.constantFrom("a/1", "a/2", "a/3", "b/1", "b/2", "c/1"), fc.integer({ min: 1, max: 200 }));
  fc.assert(
    fc.property(fc.array(charge, { maxLength: 200, size: "max" }), (charges) => {
      const quota = allowanceOf({ sandbox: 500, process: 1000 });
      const taken = charges.filter(([uid, amount]) => !quota.charge(uid, amount));
      expect(quota.charge("new/1", 1)).toBeUndefined();
      expect(quota.total).toBeLessThanOrEqual(1000);
      for (const [uid, amount] of [...taken, ["new/1", 1]]) quota.refund(uid, amount);
      expect([quota.total, quota.charge("a/1", 501), quota.charge("a/1", 500)]).toEqual([0, "sandbox", undefined]);
    }),
    runs(100),
  );
});

test("with 1 GiB, one namespace can hold 10,000 spliced tunnels and 2,000 parked requests", () => {
  const sizes = sizesFor({ memoryBytes: 1024 * MIB, descriptors: 65_536 });
  const each = { connections: 120, descriptors: 220, requests: 20, parked_requests: 20 };
  for (const [limit, amount] of Object.entries(each)) {
    const quota = allowanceOf(sizes[limit]);
    for (let box = 0; box < 100; box++) expect(quota.charge(`a/${box}`, amount), limit).toBeUndefined();
  }
});

test.each([1024, 4096, 20_000])("sandboxes leave some of %i descriptors to the rest of the process", (descriptors) => {
  const sizes = sizesFor({ memoryBytes: 64 * 1024 * MIB, descriptors });
  const kinds = ["descriptors", "unidentified_connections", "refused_connections", "start_connections"];
  expect(kinds.reduce((free, kind) => free - sizes[kind].process, descriptors)).toBeGreaterThanOrEqual(64);
});

test("a sandbox has 2,048 connections, the next is told why not, and the others are served", async () => {
  const { gate, read, inUse, refusals } = await startCrowd([
    ...shop(),
    egress({ allow: [{ host: "*" }], socks5: true }),
  ]);
  const open = await times(2047, () => dial(gate.port));
  const last = await tunnel(gate, "api.shop.test:443");
  expect(last.status).toBe(200);

  const refused = await tunnel(gate, "api.shop.test:443");
  expect(refused).toMatchObject(LIMITED);
  expect(refused.text).toMatch(/Retry-After: 1\r\n.*This sandbox has too many open connections/s);
  expect(await send(gate, "http://a.test/")).toMatchObject({ ...LIMITED, headers: { connection: "close" } });
  const socks = await dial(gate.socksPort);
  socks.write(Buffer.from([5, 1, 0, 5, 1, 0, 3, 6, ...Buffer.from("a.test"), 1, 187]));
  expect(await readUntil(socks)).toMatch(/^.{3}\cB/s);
  await expect.poll(() => gate.records().map(({ detail }) => detail)).toEqual(Array(3).fill("connections"));
  expect(await refusals()).toEqual({ "connections sandbox": 3 });
  for (const from of [SIBLING, NEIGHBOUR]) expect((await read(from)).text).toBe("ok");

  for (const socket of [...open, last.socket]) socket.destroy();
  await expect.poll(() => inUse("connections")).toBe(0);
  expect((await read(GREEDY)).text).toBe("ok");
});

test("a namespace cannot take another's connections, however many sandboxes it starts", async () => {
  const { gate, read, inUse } = await startCrowd(shop(), { sizes: { connections: { sandbox: 10, process: 40 } } });
  const statuses = [];
  for (let box = 10; box < 16; box++) {
    const from = `127.0.0.${box}`;
    gate.sandboxes.put(sandbox({ id: from, addresses: [from] }));
    statuses.push(...(await times(10, () => tunnel(gate, "api.shop.test:443", { from }))));
  }
  expect(statuses.filter(({ status }) => status === 200)).toHaveLength(29);
  expect(statuses.at(-1).text).toContain("The sandboxes of this namespace together have too many");
  expect(inUse("connections")).toBe(29);
  expect((await times(5, () => read(NEIGHBOUR))).map(({ text }) => text)).toEqual(Array(5).fill("ok"));
});

test("connections that wait only to be refused are limited too", async () => {
  const size = (sandbox) => ({ sandbox, process: 100 });
  const { gate, refusals } = await startCrowd(shop(), {
    sizes: { connections: size(1), refused_connections: size(2) },
  });
  await times(3, () => dial(gate.port));
  expect(await readUntil(await dial(gate.port))).toBe("");
  expect(await refusals()).toEqual({ "connections sandbox": 3, "refused_connections sandbox": 1 });
});

test("an unknown address has 64 connections, and a new pod still gets in", async () => {
  const { gate, read, inUse, refusals } = await startCrowd(shop());
  await times(64, () => dial(gate.port, { from: "127.0.0.9" }));
  await closed((await dial(gate.port, { from: "127.0.0.9" })).resume());
  expect(await refusals()).toEqual({ "unidentified_connections sandbox": 1 });
  const early = read("127.0.0.8");
  await expect.poll(() => inUse("unidentified_connections")).toBe(65);
  gate.sandboxes.put(sandbox({ id: "new", addresses: ["127.0.0.8"] }));
  expect((await early).text).toBe("ok");
});

test("a sandbox has 16 connections to the start gate", async () => {
  const { gate, refusals } = await startCrowd(shop());
  const starts = await serveStartGate({
    ...gate,
    listen: { host: "127.0.0.1", port: 0 },
    replicas: { all: () => [] },
    limits: gate.plane.limits,
  });
  const ask = (socket, from) => {
    socket.write(`GET /start/${gate.sandboxes.identify(from).sandbox.uid} HTTP/1.1\r\nHost: gate\r\n\r\n`);
    return readUntil(socket);
  };
  const open = await times(16, () => dial(starts.port));
  expect(await ask(await dial(starts.port), GREEDY)).toMatch(/^HTTP\/1.1 429 .*too many open connections/s);
  expect(await ask(await dial(starts.port, { from: SIBLING }), SIBLING)).toMatch(/^HTTP\/1.1 200/);
  expect(await ask(open[15], GREEDY)).toMatch(/^HTTP\/1.1 200/);
  expect(await refusals()).toEqual({ "start_connections sandbox": 1 });
  starts.close();
});

test("a sandbox has 1,024 requests in progress, over any number of HTTP/2 connections", async () => {
  const { gate, held, read, inUse } = await startCrowd(shop());
  const sessions = await times(5, () => openHttp2(gate, "api.shop.test"));
  const replies = times(1024, (index) => overHttp2(sessions[index % 5], { path: "/v1/orders/hold" }));
  await expect.poll(() => held.length).toBe(1024);
  expect(await read(GREEDY, { h2: true })).toMatchObject(LIMITED);
  for (const from of [SIBLING, NEIGHBOUR]) expect((await read(from)).text).toBe("ok");
  for (const response of held) response.end("late");
  expect(new Set((await replies).map(({ text }) => text))).toEqual(new Set(["late"]));
  await expect.poll(() => inUse("requests")).toBe(0);
});

test("streams that a client keeps open after their refusal are limited", async () => {
  const { gate, read, inUse } = await startCrowd(shop(), { sizes: { streams: { sandbox: 2, process: 100 } } });
  const session = await openHttp2(gate, "api.shop.test");
  const denied = () => session.request({ ":method": "DELETE", ":path": "/v1/orders/1" }, { endStream: false });
  const kept = [denied(), denied()];
  await Promise.all(kept.map((stream) => once(stream, "response")));
  await expect(once(denied(), "response")).rejects.toThrow("NGHTTP2_REFUSED_STREAM");
  expect((await read(SIBLING, { h2: true })).text).toBe("ok");
  for (const stream of kept) stream.end().resume();
  await expect.poll(() => inUse("streams")).toBe(0);
});

test("while memory is short, the tenant that holds most gets no more connections, and the others do", async () => {
  const { gate, read, inUse } = await startCrowd(shop(), { sizes: { connections: { sandbox: 100, process: 160 } } });
  const pressure = async (bytes, event) => {
    gate.plane.limits.sizes.pressureBytes = bytes;
    await expect.poll(() => gate.lines.map((line) => line.event)).toContain(event);
  };
  await times(40, () => dial(gate.port));
  await expect.poll(() => inUse("connections")).toBe(40);
  await pressure(1, "memory_short");
  expect([(await read(GREEDY)).status, (await read(NEIGHBOUR)).status]).toEqual([429, 200]);
  await expect.poll(() => [inUse("requests"), inUse("connections")]).toEqual([0, 40]);
  await pressure(2 ** 50, "memory_recovered");
  expect((await read(GREEDY)).status).toBe(200);
});

test("connections to origins count, whether streams or tunnels cause them", async () => {
  const options = { originOptions: { protocol: "https" }, sizes: { descriptors: { sandbox: 6, process: 100 } } };
  const { gate, origin, held, read, inUse } = await startCrowd(shop(), options);
  const session = await openHttp2(gate, "api.shop.test");
  const hold = async (count) => {
    overHttp2(session, { path: "/v1/orders/hold" }).catch(() => {});
    await expect.poll(() => held.length).toBe(count);
  };
  for (const count of [1, 2, 3, 4]) await hold(count);
  expect(await tunnel(gate, "a.test:443")).toMatchObject(LIMITED);
  await expect.poll(() => inUse("descriptors")).toBe(5);
  await hold(5);
  expect(await overHttp2(session, { path: "/v1/orders/1" })).toMatchObject(LIMITED);
  expect(origin.connections).toBe(5);
  session.destroy();
  await expect.poll(() => inUse("descriptors")).toBe(0);
  expect((await read(GREEDY)).text).toBe("ok");
});

test("a namespace cannot take another's room for parked requests", async () => {
  const sizes = { parked_requests: { sandbox: 256, process: 8 } };
  const { gate, inUse, refusals } = await startCrowd(shop(), { asks: true, sizes });
  const refund = (from, id) => send(gate, `https://api.shop.test/v1/orders/${id}/refund`, { method: "POST", from });
  const park = async (from, count) => {
    refund(from, count).catch(() => {});
    await expect.poll(() => inUse("parked_requests")).toBe(count);
  };
  for (const count of [1, 2, 3, 4]) await park(GREEDY, count);
  expect(await refund(GREEDY, 0)).toMatchObject(LIMITED);
  await park(SIBLING, 5);
  expect(await refund(SIBLING, 0)).toMatchObject(LIMITED);
  await park(NEIGHBOUR, 6);
  expect(await refusals()).toEqual({ "parked_requests namespace": 2 });
});

test("a sandbox has so many leaves minted in a minute, and a known host costs it nothing", async () => {
  const resources = [egress({ allow: [{ host: "*", intercept: "Always" }] })];
  const options = { resolve: async () => ["93.184.216.34"], sizes: { leavesPerMinute: 2 } };
  const { gate } = await startCrowd(resources, options);
  const greet = async (host, from = GREEDY) =>
    secure((await tunnel(gate, `${host}:443`, { from })).socket, host).then(
      ({ signer }) => signer,
      () => "closed",
    );
  const signers = [];
  for (const host of ["1.test", "2.test", "3.test", "1.test"]) signers.push(await greet(host));
  expect(signers).toEqual(["gate", "gate", "closed", "gate"]);
  await expect.poll(gate.records).toMatchObject([{ host: "3.test", reason: "rate_limited", detail: "leaves" }]);
  expect([await greet("3.test", SIBLING), await greet("3.test")]).toEqual(["gate", "gate"]);
});

test("a sandbox can flush only its own leaves from the cache", async () => {
  const leaves = new Leaves(gateAuthority, { capacity: 6 });
  const leaf = (host, sandboxUid, namespace) =>
    leaves.contextFor(host, { sandboxUid, namespace, mint: (work) => work() });
  const modest = () => Promise.all([leaf("a.test", "sibling", "a"), leaf("b.test", "neighbour", "b")]);
  const before = await modest();
  const first = await leaf("0.test", "greedy", "a");
  for (let host = 1; host < 8; host++) await leaf(`${host}.test`, "greedy", "a");
  for (const [index, context] of (await modest()).entries()) expect(context).toBe(before[index]);
  expect(await leaf("0.test", "greedy", "a")).not.toBe(first);
});
