import { describe, expect, test } from "vitest";
import { basic, send } from "../../support/client.ts";
import { egress, openShop, policy, shop, startGate, TOKEN } from "../../support/gate.ts";
import { startOrigin } from "../../support/origin.ts";

const VALUE = 'key/"9f8e7d6c"&';
const entry = (fields) => ({ name: "KEY", value: VALUE, hosts: [{ host: "a.test" }], placeholder: "@KEY@", ...fields });

async function setUp(entries, resources = [], options = {}) {
  const origin = await startOrigin(
    ({ url, headers, body }, response) => response.end(`${url} ${headers.authorization} ${body}`),
    options,
  );
  const gate = await startGate(resources, { origins: { "a.test": origin, "b.test": origin, "api.shop.test": origin } });
  gate.entries.agent = entries;
  const seen = async (url, request) => {
    const reply = await send(gate, url, request);
    return { ...origin.requests.at(-1), reply };
  };
  return { gate, origin, seen };
}

test.each([
  ["the whole value", "@KEY@", VALUE],
  ["after a scheme", "Bearer @KEY@", `Bearer ${VALUE}`],
  ["Basic's password", basic("x-access-token", "@KEY@"), basic("x-access-token", VALUE)],
  ["Basic's user name", basic("@KEY@"), basic(VALUE)],
  ["part of a value", "Bearer x@KEY@", "Bearer x@KEY@"],
  ["another value", "Bearer mine", "Bearer mine"],
  ["Basic that does not decode", "Basic %%%@KEY@", "Basic %%%@KEY@"],
])("a header's placeholder as %s", async (_, sent, expected) => {
  const { gate, seen } = await setUp([entry({ header: "Authorization" })]);
  const { headers, reply } = await seen("https://a.test/", { headers: { Authorization: sent, "X-Other": "@KEY@" } });
  expect(headers).toMatchObject({ authorization: expected, "x-other": "@KEY@" });
  if (sent !== expected) expect(reply.text).toMatch(/^\/ (\w+ )?\*+=* $/);
  await expect
    .poll(() => gate.records().map(({ injected }) => injected))
    .toEqual([sent === expected ? undefined : ["claim:KEY"]]);
});

test("without a placeholder the header is always set, and the first to claim it keeps it", async () => {
  const hosts = [{ host: "*.test" }];
  const always = (name, header) => entry({ name, header, hosts, value: `value-of-${name}`, placeholder: undefined });
  const { gate, seen } = await setUp(
    [always("A", "X-Key"), always("B", "x-key"), always("C", "Authorization")],
    openShop(),
  );
  const { headers } = await seen("https://api.shop.test/", { headers: { "X-Key": "mine" } });
  expect(headers).toMatchObject({ "x-key": "value-of-A", authorization: `Bearer ${TOKEN}` });
  await expect.poll(() => gate.audited).toMatchObject([{ injected: ["app:shop", "claim:A"] }]);
});

test("a query entry fills only its own parameter, and leaves every other byte", async () => {
  const { seen } = await setUp([entry({ query: "api_key" })]);
  const { url, reply } = await seen("https://a.test/s?z=%41+b&api_key=other&api_key=%40KEY%40&q=@KEY@&&flag");
  expect(url).toBe(`/s?z=%41+b&api_key=other&api_key=${encodeURIComponent(VALUE)}&q=@KEY@&&flag`);
  expect(reply.text).toContain("&api_key=@KEY@&q=");
  expect((await seen("https://a.test/s?q=1")).url).toBe("/s?q=1");
});

describe("body: true", () => {
  const post = (type, body, headers = {}) => ({ method: "POST", headers: { "Content-Type": type, ...headers }, body });
  const entries = [entry({ header: "X-Key", body: true })];

  test.each([false, true])("fills whole JSON strings and corrects the length (HTTP/2: %s)", async (h2) => {
    const { seen } = await setUp(entries);
    const around = (key) =>
      `{ "@KEY@": 1.0, "key": ${key}, "é": ["not @KEY@", ${key}], "pad": "${"x".repeat(10_240)}" }`;
    const { body, headers, reply } = await seen("https://a.test/", {
      h2,
      ...post("application/json; charset=utf-8", around('"@KEY@"')),
    });
    expect([`${body}`, headers["content-length"]]).toEqual([around(JSON.stringify(VALUE)), `${body.length}`]);
    expect(reply.text).toContain(around('"@KEY@"'));
  });

  test("fills whole form values", async () => {
    const { seen } = await setUp(entries);
    const { body } = await seen(
      "https://a.test/",
      post("application/x-www-form-urlencoded", "a=%40KEY%40&b=x@KEY@&c=%ff"),
    );
    expect(`${body}`).toBe(`a=${encodeURIComponent(VALUE)}&b=x@KEY@&c=%ff`);
  });

  test("stops at 64 KiB, and leaves chunked, broken and other bodies alone", async () => {
    const { seen } = await setUp(entries);
    const sized = (bytes) => '"@KEY@"'.padEnd(bytes);
    expect(`${(await seen("https://a.test/", post("application/json", sized(65_536)))).body}`).toContain("9f8e7d6c");
    for (const request of [
      post("application/json", sized(65_537)),
      post("application/json", sized(1_048_576)),
      post("application/json", sized(7), { "Transfer-Encoding": "chunked" }),
      post("application/json", '{"a":"@KEY@"'),
      post("text/plain", sized(7)),
    ]) {
      expect(`${(await seen("https://a.test/", request)).body}`).toBe(request.body);
    }
  });

  test("refuses a body that its placeholders would blow up", async () => {
    const { gate } = await setUp([entry({ header: "X-Key", body: true, value: "v".repeat(8192) })]);
    expect((await send(gate, "https://a.test/", { method: "POST", json: Array(5000).fill("@KEY@") })).error).toBe(
      "credential_error",
    );
  });
});

test("an entry goes only to its own hosts and port, and never over plain HTTP or under Never", async () => {
  const always = entry({
    header: "X-Key",
    placeholder: undefined,
    hosts: [{ host: "a.test", port: 443 }, { host: "b.test" }],
  });
  const { gate, seen } = await setUp(
    [always],
    [
      egress({
        allow: [
          { host: "*", intercept: "Always" },
          { host: "b.test", intercept: "Never" },
        ],
      }),
    ],
  );
  const keys = [];
  for (const url of ["https://a.test/", "https://a.test:8443/", "https://api.shop.test/", "https://b.test/"])
    keys.push((await seen(url)).headers["x-key"]);
  expect(keys).toEqual([VALUE, undefined, undefined, undefined]);
  expect((await send(gate, "https://b.test/")).signer).toBe("origin");
  const plain = await setUp([entry({ header: "X-Key", placeholder: undefined })], [], { protocol: "http" });
  expect((await plain.seen("http://a.test/")).headers["x-key"]).toBeUndefined();
});

test("an unconnected app skips its default ASK only while no entry would go with the request", async () => {
  const resources = [
    ...shop({ perUser: true }),
    egress({ allow: [{ host: "*" }], approvals: { requireSessionTag: true } }),
  ];
  const { gate } = await setUp([entry({ header: "Authorization", hosts: [{ host: "api.shop.test" }] })], resources);
  const refund = async (headers) =>
    (await send(gate, "https://api.shop.test/v1/orders/1/refund", { method: "POST", headers })).error;
  expect([await refund({}), await refund({ Authorization: "Bearer @KEY@" })]).toEqual([undefined, "no_active_session"]);
  gate.apply([...resources, policy([{ action: "orders.refund", policy: "ASK" }])]);
  expect(await refund({})).toBe("no_active_session");
});
