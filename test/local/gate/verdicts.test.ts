import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { PLACEHOLDER } from "../../../crds/names.ts";
import { basic, dial, openTls, readUntil, send, start } from "../../support/client.ts";
import { egress, policy, resource, sandbox, secret, shop, startGate, TOKEN } from "../../support/gate.ts";
import { startOrigin } from "../../support/origin.ts";

const SHOP = "https://api.shop.test";

async function setUp(resources = shop(), options = {}) {
  const origin = await startOrigin(undefined, options.origin);
  return { origin, gate: await startGate(resources, { origins: { "api.shop.test": origin } }) };
}

describe.each([
  ["HTTP/1.1", false],
  ["HTTP/2", true],
])("over %s", (_, h2) => {
  test("ALWAYS goes out with the credential in place of the client's", async () => {
    const { gate, origin } = await setUp();
    const headers = { Authorization: "Bearer replaced_by_egress_proxy", "X-Tidegate-Session": "s1" };
    const reply = await send(gate, `${SHOP}/v1/orders/7?expand=all`, { h2, headers });
    expect(reply).toMatchObject({ status: 200, text: "ok", signer: "gate" });
    const [seen] = origin.requests;
    expect(seen).toMatchObject({ url: "/v1/orders/7?expand=all", httpVersion: h2 ? "2.0" : "1.1" });
    expect(seen.raw.filter(([name]) => /authorization|tidegate/i.test(name)).map(([, value]) => value)).toEqual([
      `Bearer ${TOKEN}`,
    ]);
    await expect.poll(gate.records).toMatchObject([
      {
        event: "egress_allow",
        namespace: "team-a",
        sandbox: "agent",
        user: "ada@example.com",
        host: "api.shop.test",
        method: "GET",
        target: "shop",
        action: "orders.read",
        policy: "ALWAYS",
        rule: "default",
        status: 200,
        injected: ["app:shop"],
      },
    ]);
    expect(JSON.stringify(gate.lines)).not.toMatch(/sk_live|expand|\/v1/);
  });

  test("DENY is refused without a connection to the origin", async () => {
    const { gate, origin } = await setUp();
    const reply = await send(gate, `${SHOP}/v1/orders/7`, { h2, method: "DELETE" });
    expect(reply).toMatchObject({ status: 403, error: "policy_denied" });
    expect(reply.json()).toEqual({ error: "policy_denied", message: expect.stringContaining('"orders.delete"') });
    expect(origin.connections).toBe(0);
    await expect
      .poll(gate.records)
      .toMatchObject([{ event: "egress_block", reason: "policy_denied", policy: "DENY", status: 403 }]);
  });

  test("a condition reads the body, also compressed, and the origin gets the bytes that were sent", async () => {
    const rules = [
      { action: "orders.refund", policy: "ALWAYS", when: "body.amount <= 20" },
      { action: "orders.refund", policy: "DENY" },
    ];
    const { gate, origin } = await setUp([...shop(), policy(rules)]);
    const refund = (amount) => {
      const headers = { "Content-Type": "application/json", "Content-Encoding": "gzip" };
      return send(gate, `${SHOP}/v1/orders/7/refund`, {
        h2,
        method: "POST",
        headers,
        body: gzipSync(`{"amount":${amount}}`),
      });
    };
    expect((await refund(21)).error).toBe("policy_denied");
    expect((await refund(20)).status).toBe(200);
    expect(origin.requests.map(({ body }) => body)).toEqual([gzipSync('{"amount":20}')]);
  });

  test("a body that must be read is refused past 32 MiB, also if only decompression shows it", async () => {
    const { gate, origin } = await setUp([
      ...shop(),
      policy([{ action: "orders.refund", policy: "ALWAYS", when: "body.a == 1" }]),
    ]);
    const post = (headers, body) => send(gate, `${SHOP}/v1/orders/7/refund`, { h2, method: "POST", headers, body });
    const big = Buffer.alloc(32 * 1024 * 1024 + 1, " ");
    expect((await post({}, big)).error).toBe("body_too_large");
    expect((await post({ "Content-Encoding": "gzip" }, gzipSync(big))).error).toBe("body_too_large");
    if (!h2) expect((await post({ "Transfer-Encoding": "chunked" }, big)).error).toBe("body_too_large");
    expect((await post({ "Content-Encoding": "gzip" }, "not gzip")).error).toBe("bad_request");
    expect(
      (await post({ "Content-Encoding": "gzip" }, Buffer.concat([gzipSync("{}"), Buffer.from("\0&a=2")]))).error,
    ).toBe("bad_request");
    expect((await post({ "Content-Encoding": "zstd" }, "x")).error).toBe("bad_request");
    expect(origin.connections).toBe(0);
  });
});

test("a request that nothing owns is forwarded without the credential", async () => {
  const { gate, origin } = await setUp();
  expect((await send(gate, `${SHOP}/health`, { headers: { Authorization: `Bearer ${PLACEHOLDER}` } })).status).toBe(
    200,
  );
  expect(origin.requests[0].headers.authorization).toBe(`Bearer ${PLACEHOLDER}`);
  await expect.poll(gate.records).toMatchObject([{ reason: "unowned" }]);
  expect(gate.audited).toMatchObject([{ reason: "unowned", injected: undefined }]);
});

test("no credential goes out if some reading of the path leaves the app, or with TRACE", async () => {
  const { gate, origin } = await setUp([...shop(), policy([{ action: "*", policy: "ALWAYS" }])]);
  const paths = ["/v1/../admin", "/v1/%2e%2e/admin", "/v1/..;/admin", "/v1/files/..%2f..%2fadmin", "/V1/orders/1"];
  for (const path of paths) await send(gate, SHOP + path);
  await send(gate, `${SHOP}/v1/orders/1`, { method: "TRACE" });
  await send(gate, `${SHOP}/v1/orders/1`, { headers: { "X-HTTP-Method-Override": "trace" } });
  await send(gate, `${SHOP}/v1/orders/1`, { headers: { "X-Original-URL": "/admin" } });
  expect(origin.requests.map(({ url }) => url).slice(0, paths.length)).toEqual(paths);
  expect(origin.requests.map(({ headers }) => headers.authorization)).toEqual(Array(paths.length + 3).fill(undefined));
});

test("an https app's credential never goes out over plain HTTP, and an http app's does", async () => {
  const { gate, origin } = await setUp(shop(), { origin: { protocol: "http" } });
  await send(gate, "http://api.shop.test/v1/orders/1", { proxyHeaders: { "Proxy-Authorization": basic("s1") } });
  await send(gate, "http://api.shop.test:443/v1/orders/1");
  gate.apply(shop({ urls: ["http://api.shop.test/v1/*"] }));
  await send(gate, "http://api.shop.test/v1/orders/1");
  expect(origin.requests.map(({ headers }) => headers.authorization)).toEqual([
    undefined,
    undefined,
    `Bearer ${TOKEN}`,
  ]);
  expect(origin.requests[0].headers["proxy-authorization"]).toBeUndefined();
});

test("query and Basic templates overwrite the client's, and are filled in one pass", async () => {
  const auth = { query: { api_key: "{token}" }, basic: { username: "{account}/token", password: "{token}" } };
  const { gate, origin } = await setUp(shop({ auth, parameters: { account: "acme" } }, "a&b={account}"));
  await send(gate, `${SHOP}/v1/orders/1?x=%41&api%5Fkey=mine&y&api_key=too`);
  expect(origin.requests[0].url).toBe("/v1/orders/1?x=%41&api_key=a%26b%3D%7Baccount%7D&y");
  expect(origin.requests[0].headers.authorization).toBe(basic("acme/token", "a&b={account}"));
});

test("Connection cannot take the credential, the Host or the length away", async () => {
  const { gate, origin } = await setUp();
  const headers = { Connection: "authorization, host, content-length, x-hop", "X-Hop": "1" };
  await send(gate, `${SHOP}/v1/files/a`, { method: "PUT", headers, body: "123" });
  expect(origin.requests[0].headers).toEqual({
    host: "api.shop.test",
    "content-length": "3",
    authorization: `Bearer ${TOKEN}`,
    connection: "keep-alive",
  });
});

test.each([
  ["a missing Secret", shop().slice(1)],
  ["an unlabelled Secret", [{ ...shop()[0], metadata: { name: "shop", namespace: "team-a" } }, shop()[1]]],
  ["another namespace's Secret", [secret("shop", { token: TOKEN }, "team-b"), shop()[1]]],
  ["a value with a line break", shop({}, "a\r\nX-Evil: 1")],
])("%s is credential_error, even for an ASK", async (_, resources) => {
  const { gate, origin } = await setUp(resources);
  expect((await send(gate, `${SHOP}/v1/orders/1`)).error).toBe("credential_error");
  expect((await send(gate, `${SHOP}/v1/orders/1/refund`, { method: "POST" })).error).toBe("credential_error");
  expect(origin.connections).toBe(0);
});

test("a rule's secret claims its header before the app does", async () => {
  const rule = {
    host: "api.shop.test",
    secret: { header: "authorization", template: "Key {value}", secretKeyRef: { name: "llm", key: "key" } },
  };
  const platform = [egress({ allow: [rule] }), secret("llm", { key: "platform-key-123\n" }, "tidegate-system")];
  const { gate, origin } = await setUp([...shop(), ...platform]);
  await send(gate, `${SHOP}/v1/orders/1`);
  expect(origin.requests[0].headers.authorization).toBe("Key platform-key-123");
  await expect.poll(gate.records).toMatchObject([{ injected: ["secret:llm"] }]);
  gate.apply([platform[0]]);
  expect((await send(gate, `${SHOP}/anything`)).error).toBe("credential_error");
});

test("another tenant's sandbox gets neither the app's credential nor its rules", async () => {
  const { gate, origin } = await setUp();
  gate.sandboxes.put(sandbox({ namespace: "team-b", addresses: ["127.0.0.2"] }));
  const reply = await send(gate, `${SHOP}/v1/orders/1`, { from: "127.0.0.2" });
  expect(reply.signer).toBe("origin");
  expect(origin.requests[0].headers.authorization).toBeUndefined();
});

test("a kept-alive tunnel sees a changed policy and Secret on its next request", async () => {
  const { gate, origin } = await setUp();
  const socket = await openTls(gate, "api.shop.test");
  const get = () => {
    socket.write("GET /v1/orders/1 HTTP/1.1\r\nHost: api.shop.test\r\n\r\n");
    return readUntil(socket, /ok$|}\n$/);
  };
  await get();
  gate.apply(shop({}, "sk_live_rotated"));
  await get();
  gate.apply([...shop(), policy([{ action: "*", policy: "DENY" }])]);
  expect(await get()).toContain("policy_denied");
  expect(origin.requests.map(({ headers }) => headers.authorization)).toEqual([
    `Bearer ${TOKEN}`,
    "Bearer sk_live_rotated",
  ]);
});

test("a request whose body is slow is judged under the policy of when it ends", async () => {
  const { gate, origin } = await setUp([
    ...shop(),
    policy([{ action: "orders.refund", policy: "ALWAYS", when: "body.a == 1" }]),
  ]);
  const headers = { "Content-Type": "application/json", "Content-Length": "7", Expect: "100-continue" };
  const { request, whole } = start(await openTls(gate, "api.shop.test"), {
    method: "POST",
    path: "/v1/orders/1/refund",
    host: "api.shop.test",
    headers,
  });
  await new Promise((resolve) => request.once("continue", resolve));
  gate.apply([...shop(), policy([{ action: "*", policy: "DENY" }])]);
  request.end('{"a":1}');
  expect((await whole()).error).toBe("policy_denied");
  expect(origin.connections).toBe(0);
});

describe("_method in a body", () => {
  const actions = [
    { id: "orders.update", default: "ALWAYS", match: [{ methods: ["POST", "PATCH"], path: "/v1/orders/{id}" }] },
    { id: "orders.delete", default: "DENY", match: [{ methods: ["DELETE"], path: "/v1/orders/{id}" }] },
  ];
  const form = { "Content-Type": "application/x-www-form-urlencoded" };

  test("is judged as that method", async () => {
    const { gate, origin } = await setUp(shop({ actions }));
    const post = (body) => send(gate, `${SHOP}/v1/orders/1`, { method: "POST", headers: form, body });
    expect((await post("a=1&_method=delete")).error).toBe("policy_denied");
    expect((await post("a=1&_method=patch")).status).toBe(200);
    expect(origin.requests).toHaveLength(1);
  });

  test("cuts a long body short, so that the origin never has the request", async () => {
    const { gate, origin } = await setUp(shop({ actions }));
    const post = (end) =>
      send(gate, `${SHOP}/v1/orders/1`, { method: "POST", headers: form, body: `a=${"x".repeat(300_000)}${end}` });
    expect((await post("&%5Fmethod=DELETE")).error).toBe("policy_denied");
    expect((await post("&payment_method=card")).status).toBe(200);
    expect(origin.requests.map(({ body }) => body.toString().slice(-4))).toEqual(["card"]);
  });
});

test("a tie is refused", async () => {
  const { gate, origin } = await setUp([
    ...shop(),
    resource("ExternalApp", "twin", { urls: ["https://API.shop.test.:443/v1/*"] }),
  ]);
  expect((await send(gate, `${SHOP}/v1/orders/1`)).json()).toMatchObject({
    error: "policy_denied",
    message: expect.stringContaining('"twin"'),
  });
  expect(origin.connections).toBe(0);
});

test("an exception in a phase refuses the request, and the log quotes nothing of it", async () => {
  const origin = await startOrigin(undefined, { protocol: "http" });
  const entriesOf = () => {
    throw new TypeError(`broken at ${TOKEN}`);
  };
  const gate = await startGate([], { origins: { "a.test": origin }, entriesOf });
  expect(await send(gate, "http://a.test/")).toMatchObject({ status: 503, error: "internal_error" });
  expect(await send(gate, "https://a.test/")).toMatchObject({ status: 503, error: "internal_error" });
  expect(origin.connections).toBe(0);
  expect(gate.lines).toContainEqual(expect.objectContaining({ event: "gate_failed", error: "TypeError" }));
  expect(JSON.stringify(gate.lines)).not.toContain(TOKEN);
});

test.each([
  ["a path without a proxy URL", "GET /v1/orders/1 HTTP/1.1\r\nHost: a.test\r\n\r\n", "bad_request"],
  ["two Hosts", "GET http://a.test/ HTTP/1.1\r\nHost: a.test\r\nHost: b.test\r\n\r\n", "bad_request"],
  ["another Host than the URL's", "GET http://a.test/ HTTP/1.1\r\nHost: b.test\r\n\r\n", "destination_blocked"],
  ["a user name in the URL", "GET http://b.test@a.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n", "bad_request"],
  ["another scheme", "GET ftp://a.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n", "bad_request"],
  [
    "both framings",
    "POST http://a.test/ HTTP/1.1\r\nHost: a.test\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
    "bad_request",
  ],
  [
    "two lengths",
    "POST http://a.test/ HTTP/1.1\r\nHost: a.test\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n",
    "bad_request",
  ],
  [
    "a transfer coding",
    "POST http://a.test/ HTTP/1.1\r\nHost: a.test\r\nTransfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n",
    "bad_request",
  ],
  ["a folded header", "GET http://a.test/ HTTP/1.1\r\nHost: a.test\r\nA: 1\r\n 2\r\n\r\n", "bad_request"],
  [
    "headers over 64 KiB",
    `GET http://a.test/ HTTP/1.1\r\nHost: a.test\r\nA: ${"a".repeat(70_000)}\r\n\r\n`,
    "bad_request",
  ],
  ["CONNECT without a port", "CONNECT a.test HTTP/1.1\r\n\r\n", "bad_request"],
  ["CONNECT to port 70000", "CONNECT a.test:70000 HTTP/1.1\r\n\r\n", "bad_request"],
  ["no HTTP at all", "\x16\x03\x01 hello", "bad_request"],
])("%s is refused and logged", async (_, bytes, error) => {
  const origin = await startOrigin(undefined, { protocol: "http" });
  const gate = await startGate([], { origins: { "a.test": origin, "b.test": origin } });
  const socket = await dial(gate.port);
  socket.write(bytes);
  expect(await readUntil(socket, /}\n$/)).toContain(`X-Tidegate-Error: ${error}`);
  expect(origin.connections).toBe(0);
  await expect.poll(gate.records).toMatchObject([{ event: "egress_block", reason: error }]);
});
