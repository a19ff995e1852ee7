// No choice of ranges gets a secret in pieces, and a clean range is what the origin would have sent.
import { randomBytes } from "node:crypto";
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { awsApp, signatureFault } from "../../support/aws.ts";
import { send } from "../../support/client.ts";
import { egress, openShop, startGate, TOKEN } from "../../support/gate.ts";
import { startOrigin } from "../../support/origin.ts";

const SHOP = "https://api.shop.test";
const FILLER = "-".repeat(5000);
const FILE = Buffer.from(FILLER + TOKEN + FILLER);
const MASKED = FILLER + "*".repeat(TOKEN.length) + FILLER;

/** Serves one range as RFC 9110 says, of at most `most` bytes. */
const serving =
  (bytes, { headers: more = {}, most = bytes.length, status = 206 } = {}) =>
  ({ headers }, response) => {
    const common = { ETag: '"1"', ...more };
    const asked = headers["x-ms-range"] ?? headers.range ?? headers["request-range"];
    const [, first, last] = /(\d*)-(\d*)/.exec(asked) ?? [];
    if (!asked || (headers["if-range"] ?? '"1"') !== '"1"')
      return response.writeHead(200, { ...common, "Content-Length": bytes.length }).end(bytes);
    const start = first ? Number(first) : Math.max(bytes.length - last, 0);
    const part = bytes.subarray(start, first && last ? Number(last) + 1 : undefined).subarray(0, most);
    if (part.length === 0) return response.writeHead(416, { "Content-Range": `bytes */${bytes.length}` }).end();
    const range = `bytes ${start}-${start + part.length - 1}/${bytes.length}`;
    return response.writeHead(status, { ...common, "Content-Range": range, "Content-Length": part.length }).end(part);
  };

async function setUp(answer, resources = openShop()) {
  const origin = await startOrigin(answer);
  const gate = await startGate(resources, { origins: { "api.shop.test": origin, "a.test": origin } });
  const get = (range, { headers, path = "/", ...more } = {}) =>
    send(gate, SHOP + path, { headers: { ...(range && { Range: `bytes=${range}` }), ...headers }, ...more });
  return { origin, gate, get };
}

const brief = ({ status, headers, text }) => [status, headers["content-range"], headers["content-length"], text];
const expected = (start, end) => [
  206,
  `bytes ${start}-${end - 1}/${FILE.length}`,
  `${end - start}`,
  MASKED.slice(start, end),
];
const WITHHELD = { status: 502, error: "upstream_error" };

describe.each([false, true])("HTTP/2: %s", (h2) => {
  test.each([
    ["0-5015", 0, 5016],
    ["5016-", 5016, FILE.length],
    ["5010-5010", 5010, 5011],
    ["0-0", 0, 1],
    ["0-", 0, FILE.length],
    ["-5010", FILE.length - 5010, FILE.length],
    ["-99999", 0, FILE.length],
    ["10000-99999999999999999999", 10_000, FILE.length],
  ])("bytes=%s is that part of the masked whole", async (range, start, end) => {
    const { get } = await setUp(serving(FILE));
    expect(brief(await get(range, { h2 }))).toEqual(expected(start, end));
  });

  test("an object that is stored compressed can be fetched in parts", async () => {
    const bytes = gzipSync(randomBytes(2_500_000));
    const { get } = await setUp(serving(bytes, { headers: { "Content-Encoding": "gzip" } }));
    const parts = [];
    for (const range of ["0-9", "10-1499999", "1500000-2499999", "2500000-"]) parts.push(await get(range, { h2 }));
    expect(Buffer.concat(parts.map(({ body }) => body)).equals(bytes)).toBe(true);
    expect(parts[1]).toMatchObject({
      status: 206,
      headers: { "content-range": `bytes 10-1499999/${bytes.length}`, "content-encoding": "gzip", etag: '"1"' },
    });
  });
});

test("an echo in base64, or of a query credential, is masked in place", async () => {
  const encoded = await setUp(serving(Buffer.from(FILE.toString("base64"))));
  expect(atob((await encoded.get("6672-6683")).text)).toBe("*".repeat(9));
  const linked = await setUp(serving(FILE), openShop({ auth: { query: { key: "{token}" } } }));
  expect(brief(await linked.get("5010-5099"))).toEqual(expected(5010, 5100));
});

test("a range beyond the end is unsatisfiable, also where the wider one is not", async () => {
  const { get } = await setUp(serving(FILE));
  for (const range of [`${FILE.length}-`, "99999-", "-0"]) {
    expect(await get(range)).toMatchObject({
      status: 416,
      text: "",
      headers: { "content-range": `bytes */${FILE.length}` },
    });
  }
});

test("several ranges, and an If-Range that no longer holds, get the whole", async () => {
  const { get } = await setUp(serving(FILE));
  expect(await get("5000-5015, 5016-5031")).toMatchObject({ status: 200, text: MASKED });
  expect(await get("5016-", { headers: { "If-Range": '"0"' } })).toMatchObject({ status: 200, text: MASKED });
  expect(brief(await get("5016-", { headers: { "If-Range": '"1"' } }))).toEqual(expected(5016, FILE.length));
});

test("Azure's header and a POST are widened too, and a range that is written is not", async () => {
  const { get, origin } = await setUp(serving(FILE, { headers: { "Content-MD5": "of the wider part" } }));
  const azure = await get("0-1", { headers: { "x-ms-range": "bytes=5000-5015" } });
  expect([brief(azure), azure.headers["content-md5"]]).toEqual([expected(5000, 5016), undefined]);
  expect(brief(await get("5000-5015", { method: "POST" }))).toEqual(expected(5000, 5016));
  await get("5000-5015", { method: "PUT" });
  expect(origin.requests.at(-1).headers.range).toBe("bytes=5000-5015");
});

test.each([206, 200])("a part (status %i) whose surroundings the gate has not seen is withheld", async (status) => {
  const { get } = await setUp(serving(FILE, { status }));
  for (const options of [
    { headers: { Range: "5000-5015" } },
    { headers: { Range: "bytes=5000-5015;" } },
    { headers: { "Request-Range": "bytes=5000-5015" } },
    { headers: { Range: "bytes=5000-5015" }, method: "DELETE" },
    { headers: { Range: "bytes=5000-5015" }, path: "/?X-Amz-SignedHeaders=host%3Brange" },
  ])
    expect(await get(undefined, options)).toMatchObject(WITHHELD);
});

test("so is a part that is chosen in the query, unless it is one of an upload's to S3", async () => {
  const { get } = await setUp((_, response) => serving(FILE)({ headers: { range: "bytes=10-19" } }, response));
  expect(await get(undefined, { path: "/?bytes=10-19" })).toMatchObject(WITHHELD);
  expect(brief(await get(undefined, { path: "/?partNumber=2" }))).toEqual(expected(10, 20));
});

test("an origin that sends less than it is asked for gives a shorter range", async () => {
  const { get } = await setUp(serving(FILE, { most: 5016 }));
  const reply = await get("0-9000");
  expect(reply.body.length).toBeLessThan(5000);
  expect(brief(reply)).toEqual(expected(0, reply.body.length));
});

test("ranges of items pass, and several parts that the gate did not ask for do not", async () => {
  const { get, origin } = await setUp(({ url }, response) =>
    response
      .writeHead(206, url === "/" ? { "Content-Range": "0-9/50" } : { "Content-Type": "multipart/byteranges" })
      .end("[]"),
  );
  expect(await get(undefined, { headers: { Range: "0-9" } })).toMatchObject({ status: 206, text: "[]" });
  expect(origin.requests[0].headers.range).toBe("0-9");
  expect(await get(undefined, { headers: { Range: "0-9,20-29" }, path: "/parts" })).toMatchObject(WITHHELD);
});

test("no range of a compressed object that holds a secret is served", async () => {
  const { get } = await setUp(serving(gzipSync(FILE, { level: 0 }), { headers: { "Content-Encoding": "gzip" } }));
  for (const range of ["0-5030", "5030-", "0-"]) expect(await get(range)).toMatchObject(WITHHELD);
});

test("AWS's signature covers the wider range, and the second request for a compressed object", async () => {
  const bytes = gzipSync(randomBytes(50_000));
  const app = awsApp({ service: "s3", region: "us-east-1" });
  const { gate, origin } = await setUp(serving(bytes, { headers: { "Content-Encoding": "gzip" } }), app);
  const headers = { Range: "bytes=20000-20099", Authorization: "AWS4-HMAC-SHA256 SignedHeaders=host;range" };
  expect((await send(gate, "https://a.test/b/k", { headers })).body).toEqual(bytes.subarray(20_000, 20_100));
  expect(origin.requests.map(signatureFault)).toEqual([undefined, undefined]);
  expect(origin.requests[1].headers).toMatchObject({
    range: "bytes=0-",
    authorization: expect.stringContaining(";range;"),
  });
});

test("a host without credentials is asked for the client's own range", async () => {
  const { gate, origin } = await setUp(serving(FILE), [egress({ allow: [{ host: "a.test", intercept: "Always" }] })]);
  const reply = await send(gate, "https://a.test/", { headers: { Range: "bytes=0-1,5-6" } });
  expect([reply.status, origin.requests[0].headers.range]).toEqual([206, "bytes=0-1,5-6"]);
});
