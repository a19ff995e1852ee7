import { describe, expect, test } from "vitest";
import { send, tunnel } from "../../support/client.ts";
import { crm, egress, sandbox, secret, shop, startGate, TOKEN } from "../../support/gate.ts";
import { startOrigin } from "../../support/origin.ts";

const PUBLIC = "93.184.215.14";

test("every spelling of a listener's loopback address is refused, and it sees no connection", async () => {
  const origin = await startOrigin(undefined, { protocol: "http" });
  const gate = await startGate([], { dns: { "rebind.test": ["127.0.0.1"], localhost: ["127.0.0.1"] } });
  const hosts = [
    "127.0.0.1",
    "127.1",
    "2130706433",
    "0x7f.0.0.1",
    "0177.0.0.1",
    "127.0.0.1.",
    "[::ffff:7f00:1]",
    "LocalHost.",
    "rebind.test",
  ];
  for (const host of hosts) {
    expect(await tunnel(gate, `${host}:${origin.port}`), host).toMatchObject({
      status: 403,
      error: "destination_blocked",
    });
    expect(await send(gate, `http://${host}:${origin.port}/`), host).toMatchObject({
      status: 403,
      error: "destination_blocked",
    });
  }
  expect([origin.connections, gate.dials]).toEqual([0, []]);
});

test("only the checked addresses are dialled, and one internal address spoils the answer", async () => {
  const dns = { "a.test": [PUBLIC], "b.test": [PUBLIC, "10.0.0.8"] };
  const gate = await startGate([], { dns });
  expect(await tunnel(gate, "a.test:8443")).toMatchObject({ status: 502, error: "upstream_error" });
  expect((await tunnel(gate, "b.test:443")).error).toBe("destination_blocked");
  expect(gate.dials).toEqual([{ addresses: [PUBLIC], port: 8443 }]);
});

test("a name that does not resolve is an upstream error that says so", async () => {
  const reply = await send(await startGate([]), "https://nowhere.test/");
  expect([reply.status, reply.json().message]).toEqual([502, expect.stringContaining("nowhere.test does not resolve")]);
});

test("an app does not widen the EgressPolicy, nor open an internal address", async () => {
  const origin = await startOrigin();
  const gate = await startGate([...shop(), egress({ allow: [{ host: "a.test" }] })], {
    origins: { "api.shop.test": origin },
  });
  expect((await send(gate, "https://api.shop.test/v1/orders/1")).error).toBe("destination_blocked");
  gate.apply(shop({ urls: [`https://127.0.0.1:${origin.port}/v1/*`] }));
  expect((await send(gate, `https://127.0.0.1:${origin.port}/v1/orders/1`)).error).toBe("destination_blocked");
  expect(origin.connections).toBe(0);
});

describe("an internal entry", () => {
  test("opens one host and port, and a pooled connection does not outlive it", async () => {
    const [origin, neighbour] = [
      await startOrigin(undefined, { protocol: "http" }),
      await startOrigin(undefined, { protocol: "http" }),
    ];
    const open = egress({ allow: [{ host: "*" }], internal: [{ host: "Platform.test", port: origin.port }] });
    const gate = await startGate([open], { dns: { "platform.test": ["127.0.0.1"] } });
    const url = `http://platform.test:${origin.port}/`;
    expect([(await send(gate, url)).status, (await send(gate, url)).status, origin.connections]).toEqual([200, 200, 1]);
    expect((await send(gate, `http://platform.test:${neighbour.port}/`)).error).toBe("destination_blocked");
    expect((await send(gate, `http://127.0.0.1:${origin.port}/`)).error).toBe("destination_blocked");
    gate.apply([]);
    expect((await send(gate, url)).error).toBe("destination_blocked");
  });

  test.each(["127.0.0.1", "::1"])("for the literal %s gets a leaf for that address, and sends no SNI", async (host) => {
    const origin = await startOrigin(undefined, { host });
    const url = `https://${host.includes(":") ? `[${host}]` : host}:${origin.port}`;
    const gate = await startGate([
      ...shop({ urls: [`${url}/v1/*`] }),
      egress({ internal: [{ host, port: origin.port }] }),
    ]);
    expect(await send(gate, `${url}/v1/orders/1`)).toMatchObject({ status: 200, signer: "gate" });
    expect(origin.requests[0].headers.authorization).toBe(`Bearer ${TOKEN}`);
    expect(origin.requests[0].request.socket.servername).toBe(false);
  });

  test("never opens the gate's own listeners", async () => {
    const api = await startOrigin(undefined, { protocol: "http" });
    const gate = await startGate([], { forbidden: [{ host: "127.0.0.1", port: api.port }] });
    const ports = [api.port, gate.port, gate.socksPort];
    gate.apply([egress({ internal: ports.map((port) => ({ host: "127.0.0.1", port })) })]);
    for (const port of ports) expect((await send(gate, `http://127.0.0.1:${port}/`)).error).toBe("destination_blocked");
    expect(gate.dials).toEqual([]);
  });
});

test("two sandboxes never share a connection to an origin", async () => {
  const origin = await startOrigin();
  const gate = await startGate(shop(), { origins: { "api.shop.test": origin } });
  gate.sandboxes.put(sandbox({ addresses: ["127.0.0.2"] }));
  for (const h2 of [false, true]) {
    for (const from of ["127.0.0.1", "127.0.0.2", "127.0.0.1"])
      await send(gate, "https://api.shop.test/v1/orders/1", { from, h2 });
  }
  expect([origin.requests.length, origin.connections]).toEqual([6, 4]);
});

test("methods hold for each request and each override, and allow no splice", async () => {
  const [tls, plain] = [await startOrigin(), await startOrigin(undefined, { protocol: "http" })];
  const allow = [
    { host: "a.test", methods: ["GET"], intercept: "Always" },
    { host: "b.test", methods: ["GET"] },
  ];
  const gate = await startGate([egress({ allow })], { origins: { "a.test": tls, "b.test": plain } });
  expect(await send(gate, "https://a.test/")).toMatchObject({ status: 200, signer: "gate" });
  expect((await send(gate, "https://a.test/", { method: "POST" })).error).toBe("destination_blocked");
  expect((await send(gate, "https://a.test/?_method=PUT")).error).toBe("destination_blocked");
  expect((await send(gate, "http://b.test/")).status).toBe(200);
  expect((await tunnel(gate, "b.test:443")).error).toBe("destination_blocked");
});

test("a rule's secret goes over plain HTTP only to an internal entry that is plain", async () => {
  const origin = await startOrigin(undefined, { protocol: "http" });
  const allow = [{ host: "api.llm.test", secret: { header: "X-Key", secretKeyRef: { name: "llm", key: "key" } } }];
  const key = secret("llm", { key: TOKEN }, "tidegate-system");
  const gate = await startGate([], { origins: { "api.llm.test": origin } });
  for (const internal of [[], [{ host: "api.llm.test", port: 80, tls: true }], [{ host: "api.llm.test", port: 80 }]]) {
    gate.apply([key, egress({ allow, internal })]);
    await send(gate, "http://api.llm.test/");
  }
  expect(origin.requests.map(({ headers }) => headers["x-key"])).toEqual([undefined, undefined, TOKEN]);
});

test("privateMCP opens a private address only for the server's own origin and users", async () => {
  const dns = { "mcp.crm.test": ["10.1.2.3"] };
  const resources = (privateMCP, spec) => [...crm(undefined, spec), egress({ allow: [{ host: "*" }], privateMCP })];
  const gate = await startGate(resources([]), { dns });
  const outcome = async (url = "https://mcp.crm.test/mcp") => (await send(gate, url)).error;
  expect(await outcome()).toBe("destination_blocked");
  gate.apply(resources(["10.9.0.0/16"]));
  expect(await outcome()).toBe("destination_blocked");
  gate.apply(resources(["*.crm.test"], { users: ["lin@example.com"] }));
  expect(await outcome()).toBe("destination_blocked");
  gate.apply(resources(["*.crm.test"]));
  expect(await outcome("https://mcp.crm.test:8443/mcp")).toBe("destination_blocked");
  expect(await outcome("http://mcp.crm.test:443/mcp")).toBe("destination_blocked");
  expect(gate.dials).toEqual([]);

  await outcome();
  gate.apply(resources(["10.1.0.0/16"]));
  await outcome();
  expect(gate.dials).toEqual(Array(2).fill({ addresses: ["10.1.2.3"], port: 443 }));
  dns["mcp.crm.test"] = ["127.0.0.1"];
  gate.apply(resources(["*", "0.0.0.0/0"]));
  expect(await outcome()).toBe("destination_blocked");
});
