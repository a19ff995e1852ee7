// A compressed answer is checked on the side: it arrives byte for byte, or else without the secret.
import { createHash, randomBytes } from "node:crypto";
import { buffer } from "node:stream/consumers";
import * as zlib from "node:zlib";
import { describe, expect, test } from "vitest";
import { CodecStream } from "../../../lib/http/codec.ts";
import { CODINGS as READ } from "../../../lib/http/codings.ts";
import { openTls, readUntil, send, start } from "../../support/client.ts";
import { CODINGS, ZSTD, zstdFrame } from "../../support/codings.ts";
import { openShop, startGate, TOKEN } from "../../support/gate.ts";
import { startOrigin } from "../../support/origin.ts";

const HOST = "api.shop.test";
const SHOP = `https://${HOST}`;
const STARS = "*".repeat(TOKEN.length);
const { Z_SYNC_FLUSH, BROTLI_OPERATION_FLUSH } = zlib.constants;
const md5 = (bytes) => createHash("md5").update(bytes).digest("base64");
const noise = (bytes) => randomBytes(bytes).toString("base64");

const gateFor = async (answer, spec) => startGate(openShop(spec), { origins: { [HOST]: await startOrigin(answer) } });

/** Answers as an object store does. */
function stored(coding, bytes) {
  const headers = {
    "content-encoding": coding,
    "content-length": `${bytes.length}`,
    etag: '"1"',
    "content-md5": md5(bytes),
  };
  return { headers, answer: (_, response) => response.writeHead(200, headers).end(bytes) };
}

async function open(gate) {
  const { request, response } = start(await openTls(gate, HOST), { path: "/", host: HOST });
  request.end();
  return (await response).on("error", () => {});
}

/** What arrives of a body that must be cut. */
async function cutBody(gate) {
  const chunks = [];
  const reading = async () => {
    for await (const chunk of await open(gate)) chunks.push(chunk);
  };
  await expect(reading()).rejects.toThrow();
  return Buffer.concat(chunks);
}

test.each(["UTF-8", "utf8", "none", "binary"])("an object stored with the coding %s is plain", async (coding) => {
  const { headers, answer } = stored(coding, Buffer.from("clean"));
  expect(await send(await gateFor(answer), `${SHOP}/`)).toMatchObject({ status: 200, text: "clean", headers });
  expect((await send(await gateFor(stored(coding, Buffer.from(TOKEN)).answer), `${SHOP}/`)).text).toBe(STARS);
});

describe.each(CODINGS)("in $name", ({ coding, pack, unpack }) => {
  test.each([100, 300_000, 3_000_000])("%i clean bytes arrive as they were sent, with their headers", async (size) => {
    const bytes = pack(noise(size));
    const { headers, answer } = stored(coding, bytes);
    const gate = await gateFor((seen, response) =>
      seen.url === "/" ? answer(seen, response) : response.writeHead(200, { "Content-Encoding": coding }).end(bytes),
    );
    for (const h2 of [false, true]) {
      const reply = await send(gate, `${SHOP}/`, { h2 });
      expect([md5(reply.body), reply.headers]).toMatchObject([md5(bytes), headers]);
      expect(md5((await send(gate, `${SHOP}/unsized`, { h2 })).body)).toBe(md5(bytes));
    }
  });

  test("an echo is masked, and the origin's length and sum are dropped", async () => {
    const text = noise(20_000);
    const reply = await send(await gateFor(stored(coding, pack(`${text} ${TOKEN}`)).answer), `${SHOP}/`);
    expect(`${unpack(reply.body)}`).toBe(`${text} ${STARS}`);
    expect([reply.headers["content-length"], reply.headers["content-md5"]]).toEqual([undefined, undefined]);
  });

  test("an echo that comes after the head has gone out cuts the body before any of it", async () => {
    const text = `${noise(2_000_000)} `;
    const bytes = pack(`${text}${TOKEN} ${noise(100_000)}`);
    const arrived = await cutBody(await gateFor(stored(coding, bytes).answer));
    expect(arrived.equals(bytes.subarray(0, arrived.length))).toBe(true);
    let length = 0;
    const decoder = READ.get(coding).decoder(false);
    for await (const piece of decoder.push(arrived)) length += piece.length;
    decoder.close();
    expect(length).toBeGreaterThan(0);
    expect(length).toBeLessThanOrEqual(text.length);
  });
});

test("what the zstd command makes is read, up to a window of 8 MiB", async () => {
  const fetched = async (bytes) => send(await gateFor(stored("zstd", bytes).answer), `${SHOP}/`);
  const frames = Buffer.concat([ZSTD.clean, Buffer.from("502a4d1802000000ffff", "hex"), ZSTD.clean]);
  expect((await fetched(frames)).body).toEqual(frames);
  expect(`${CODINGS.at(-1).unpack((await fetched(ZSTD.echo)).body)}`).toBe(`${"padding ".repeat(12_500)}${STARS}!`);
  const wrongSum = Buffer.concat([ZSTD.clean.subarray(0, -1), Buffer.alloc(1)]);
  for (const bytes of [ZSTD.wideWindow, wrongSum, ZSTD.clean.subarray(0, -1)])
    await expect(fetched(bytes)).rejects.toThrow();
});

test("part of a zstd block, whose literals can be read, is never passed on", async () => {
  const first = zstdFrame(noise(1_000_000));
  const bytes = Buffer.concat([first, ZSTD.echo.subarray(0, -8)]);
  expect(`${bytes}`).toContain(TOKEN);
  const arrived = await cutBody(await gateFor(stored("zstd", bytes).answer));
  expect(arrived.length).toBeLessThanOrEqual(first.length);
});

test("bytes that are no part of the content are dropped if they could hide a secret, and padding is kept", async () => {
  const gzip = zlib.gzipSync("text");
  const named = Buffer.concat([gzip.subarray(0, 10), Buffer.from(`${TOKEN}\0`), gzip.subarray(10)]).fill(8, 3, 4);
  const padded = Buffer.concat([gzip, Buffer.alloc(100_000)]);
  const fetched = async (coding, bytes) => (await send(await gateFor(stored(coding, bytes).answer), `${SHOP}/`)).body;
  const unnamed = await fetched("gzip", named);
  expect([`${zlib.gunzipSync(unnamed)}`, unnamed.includes(TOKEN)]).toEqual(["text", false]);
  const single = await fetched("deflate", Buffer.concat([zlib.deflateSync("text"), zlib.deflateSync(TOKEN)]));
  const { buffer: plain, engine } = zlib.inflateSync(single, { info: true });
  expect([`${plain}`, engine.bytesWritten]).toEqual(["text", single.length]);
  expect(md5(await fetched("gzip", padded))).toBe(md5(padded));
});

const STREAMS = [
  ["gzip", () => zlib.createGzip({ flush: Z_SYNC_FLUSH }), zlib.createGunzip],
  ["deflate", () => zlib.createDeflate({ flush: Z_SYNC_FLUSH }), zlib.createInflate],
  ["deflate", () => zlib.createDeflateRaw({ flush: Z_SYNC_FLUSH }), zlib.createInflateRaw],
];

async function openEvents(coding, events, newDecoder) {
  const [sent, arrived] = [[], []];
  const gate = await gateFor((_, response) => {
    response.writeHead(200, { "Content-Encoding": coding }).flushHeaders();
    events.on("data", (chunk) => sent.push(chunk)).pipe(response);
  });
  const plain = (await open(gate)).on("data", (chunk) => arrived.push(chunk)).pipe(newDecoder());
  const relay = (event) => events.write(event) && readUntil(plain, /\n\n/);
  return { sent, arrived, plain, relay };
}

test.each([
  ...STREAMS,
  ["br", () => zlib.createBrotliCompress({ flush: BROTLI_OPERATION_FLUSH }), zlib.createBrotliDecompress],
])("clean events in %s keep their pace and their bytes", async (coding, newEncoder, newDecoder) => {
  const events = newEncoder();
  const { sent, arrived, plain, relay } = await openEvents(coding, events, newDecoder);
  for (const event of ["data: yes\n\n", "data: abc\n\n", "data: 7\n\n"]) expect(await relay(event)).toBe(event);
  events.end();
  await buffer(plain);
  await expect.poll(() => Buffer.concat(arrived)).toEqual(Buffer.concat(sent));
});

test.each(STREAMS)(
  "an echo in a later event in %s is masked, and the stream ends well",
  async (coding, newEncoder, newDecoder) => {
    const events = newEncoder();
    const { plain, relay } = await openEvents(coding, events, newDecoder);
    expect(await relay("data: one\n\n")).toBe("data: one\n\n");
    expect(await relay(`data: ${TOKEN}\n\n`)).toBe(`data: ${STARS}\n\n`);
    events.end("data: one\n\n");
    expect(`${await buffer(plain)}`).toBe("data: one\n\n");
  },
);

describe("under a query credential", () => {
  const spec = { auth: { query: { key: "{token}" } } };

  test("a long compressed page keeps a next-page link that works", async () => {
    const text = noise(2_000_000);
    const gate = await gateFor(
      ({ url }, response) =>
        response.writeHead(200, { "Content-Encoding": "gzip" }).end(zlib.gzipSync(`${text} ${url}`)),
      spec,
    );
    const page = `${zlib.gunzipSync((await send(gate, `${SHOP}/`)).body)}`;
    expect(page.replace(text, "")).toBe(" /?key=replaced_by_egress_proxy");
  });

  test.each([
    ["identity", 300_000],
    ["identity", 3_000_000],
    ["gzip", 3_000_000],
  ])("a clean download in %s of %i bytes keeps its length", async (coding, size) => {
    const bytes = coding === "gzip" ? zlib.gzipSync(noise(size)) : randomBytes(size);
    const { headers, answer } = stored(coding, bytes);
    const reply = await send(await gateFor(answer, spec), `${SHOP}/`);
    expect([md5(reply.body), reply.headers]).toMatchObject([md5(bytes), headers]);
  });
});

test("a request's deflate that is valid both with zlib's wrapping and raw is not decoded", async () => {
  // As zlib's, a stored block of 0xfefe bytes. Raw, one of 0x0101.
  const both = zlib.deflateSync(Buffer.alloc(0xfefe), { level: 0, chunkSize: 128 * 1024 });
  expect(both.subarray(0, 5).toString("hex")).toBe("780101fefe");
  const decoded = (strict) => buffer(new CodecStream(READ.get("deflate").decoder(strict)).end(both));
  await expect(decoded(true)).rejects.toThrow("two ways");
  expect(await decoded(false)).toHaveLength(0xfefe);
});
