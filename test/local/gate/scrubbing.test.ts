import { Readable, type Writable } from "node:stream";
import { buffer } from "node:stream/consumers";
import * as zlib from "node:zlib";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { filtering } from "../../../dataplane/body/filter.ts";
import { scrubFilter } from "../../../dataplane/credentials/scrubber.ts";
import { basic, openHttp2, openTls, readUntil, send, start } from "../../support/client.ts";
import { runs } from "../../support/fuzz.ts";
import { openShop, startGate } from "../../support/gate.ts";
import { startOrigin } from "../../support/origin.ts";

const SHOP = "https://api.shop.test";
const PLACEHOLDER = "replaced_by_egress_proxy";
const SECRET = 'sk/live+4e"C39\\Hq Ly<j=';

const FORMS = {
  raw: (text) => text,
  percent: encodeURIComponent,
  "lower-case percent": (text) => encodeURIComponent(text).replace(/%../g, (code) => code.toLowerCase()),
  "Python's quote": (text) => encodeURIComponent(text).replaceAll("%2F", "/"),
  "twice percent": (text) => encodeURIComponent(encodeURIComponent(text)),
  form: (text) => `${new URLSearchParams({ a: text })}`.slice(2),
  JSON: (text) => JSON.stringify(text).slice(1, -1),
  "PHP's JSON": (text) => JSON.stringify(text).slice(1, -1).replaceAll("/", "\\/"),
  "escaped JSON": (text) =>
    text.replace(/[^A-Za-z0-9]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`),
};

const scrub = async (chunks, ...values) => {
  const secrets = values.map((value) => ({ value, placeholder: PLACEHOLDER, inBodies: "mask" }));
  return `${await buffer(Readable.from(chunks.filter(({ length }) => length > 0)).pipe(filtering(scrubFilter(secrets))))}`;
};

describe("the scrubber", () => {
  const secret = fc
    .string({ unit: fc.constantFrom(...'aab1Z_-/+= %\\"<é€😀'), minLength: 8, maxLength: 20 })
    .filter((text) => /[abZ]/.test(text));

  test("masks every form of a secret, split at every boundary, and changes nothing else", async () => {
    const around = fc.stringMatching(/^[c-y \n{}:,]{0,12}$/).map((text) => `|${text}|`);
    await fc.assert(
      fc.asyncProperty(
        secret,
        fc.constantFrom(...Object.values(FORMS)),
        around,
        around,
        async (value, form, before, after) => {
          const text = Buffer.from(before + form(value) + after);
          const expected = before + "*".repeat(Buffer.byteLength(form(value))) + after;
          for (let split = 0; split <= text.length; split++)
            expect(await scrub([text.subarray(0, split), text.subarray(split)], value)).toBe(expected);
          expect(
            await scrub(
              [...text].map((byte) => Buffer.from([byte])),
              value,
            ),
          ).toBe(expected);
        },
      ),
      runs(300),
    );
  });

  test("leaves no secret whole among overlapping and repeated ones, however it is chunked", async () => {
    const word = fc.string({ unit: fc.constantFrom(..."ab-"), minLength: 8, maxLength: 11 });
    await fc.assert(
      fc.asyncProperty(
        word,
        word,
        fc.array(fc.tuple(fc.nat(2), fc.nat(11)), { maxLength: 8 }),
        fc.integer({ min: 1, max: 9 }),
        async (one, other, parts, size) => {
          const text = parts.map(([which, cut]) => [one, other, one.slice(0, cut)][which]).join("");
          const clean = await scrub(
            (text.match(new RegExp(`.{1,${size}}`, "g")) ?? []).map((chunk) => Buffer.from(chunk)),
            one,
            other,
          );
          expect([clean.length, clean.includes(one), clean.includes(other)]).toEqual([text.length, false, false]);
        },
      ),
      runs(300),
    );
  });

  test("what it holds back does not tell a right guess from a wrong one", () => {
    const passed = (chunk) => {
      const stream = filtering(
        scrubFilter([{ value: "sk_live_4eC39HqLyjWD", placeholder: PLACEHOLDER, inBodies: "mask" }]),
      );
      stream.write(Buffer.from(chunk));
      return `${stream.read() ?? ""}`;
    };
    expect([passed("echo sk_live_4e"), passed("echo sk_live_4x")]).toEqual(["echo ", "echo "]);
    expect([passed("echo sk_live_4e\n"), passed("echo skate"), passed("asks")]).toEqual([
      "echo sk_live_4e\n",
      "echo skate",
      "ask",
    ]);
  });
});

async function setUp(answer, spec = {}, token = SECRET) {
  const origin = await startOrigin(answer);
  return { origin, gate: await startGate(openShop(spec, token), { origins: { "api.shop.test": origin } }) };
}

describe.each([false, true])("through the gate (HTTP/2: %s)", (h2) => {
  test("headers get the placeholder, and bodies a mask of the same length", async () => {
    const forms = Object.values(FORMS).map((form) => form(SECRET));
    const body = forms.join("\n");
    const { gate } = await setUp((_, response) =>
      response.writeHead(401, { "X-Echo": forms.join(" | "), "Content-Length": body.length }).end(body),
    );
    const reply = await send(gate, `${SHOP}/`, { h2 });
    expect(reply.headers).toMatchObject({
      "x-echo": forms.map(() => PLACEHOLDER).join(" | "),
      "content-length": `${body.length}`,
    });
    expect(reply.text).toBe(body.replace(/./g, "*"));
  });

  test.each([
    ["gzip", zlib.gzipSync, zlib.gunzipSync],
    ["deflate", zlib.deflateSync, zlib.inflateSync],
    ["br", zlib.brotliCompressSync, zlib.brotliDecompressSync],
  ])("a %s body is scrubbed and stays so encoded, and a truncated one looks cut", async (coding, pack, unpack) => {
    const { gate } = await setUp(({ url }, response) => {
      const packed = pack(`${"padding ".repeat(20_000)}${SECRET}!`).subarray(0, url === "/cut" ? -6 : undefined);
      response.writeHead(200, { "Content-Encoding": coding, "Content-Length": packed.length }).end(packed);
    });
    const reply = await send(gate, `${SHOP}/`, { h2, headers: { "Accept-Encoding": coding } });
    expect(reply.headers["content-encoding"]).toBe(coding);
    expect(`${unpack(reply.body)}`).toBe(`${"padding ".repeat(20_000)}${"*".repeat(SECRET.length)}!`);
    await expect(send(gate, `${SHOP}/cut`, { h2 })).rejects.toThrow();
  });

  test("a query credential comes back as the placeholder, so that a next-page link works", async () => {
    const { gate, origin } = await setUp(
      ({ url }, response) => {
        const body = `{"next":"${url}"${url.includes("long") ? " ".repeat(70_000) : ""}}`;
        response.writeHead(200, { "Content-Length": body.length }).end(body);
      },
      { auth: { query: { key: "{token}" } } },
    );
    const first = await send(gate, `${SHOP}/list?page=2`, { h2 });
    expect([first.json().next, first.headers["content-length"]]).toEqual([
      `/list?page=2&key=${PLACEHOLDER}`,
      `${first.body.length}`,
    ]);
    await send(gate, SHOP + first.json().next, { h2 });
    expect(origin.requests[1].url).toBe(origin.requests[0].url);
    expect((await send(gate, `${SHOP}/long`, { h2 })).json().next).toBe(`/long?key=${PLACEHOLDER}`);
  });
});

test("a generated secret never arrives, in any form, wherever the origin splits it", async () => {
  let answer = () => {};
  const { gate } = await setUp((_, response) => answer(response));
  const host = "api.shop.test";
  const [socket, session] = [await openTls(gate, host), await openHttp2(gate, host)];
  function overHttp1() {
    const { request, response } = start(socket, { path: "/", host });
    request.end();
    return response;
  }

  /** The second part is sent only once some of the first has come through, so no hop can join them. */
  async function relay(first, second, h2, gzip) {
    let sink: Writable;
    answer = (response) => {
      response.writeHead(200, gzip ? { "Content-Encoding": "gzip" } : {});
      sink = gzip ? zlib.createGzip({ flush: zlib.constants.Z_SYNC_FLUSH }) : response;
      if (gzip) sink.pipe(response);
      sink.write(first);
    };
    const body = h2 ? session.request({ ":path": "/" }) : await overHttp1();
    let text = "";
    for await (const chunk of gzip ? body.pipe(zlib.createGunzip()) : body) {
      if (text === "") sink.end(second);
      text += chunk;
    }
    return text;
  }

  const secret = fc.stringMatching(/^sk[aZ1_/+="\\<-]{6,10}$/);
  const form = fc.constantFrom(...Object.values(FORMS));
  await fc.assert(
    fc.asyncProperty(secret, form, fc.boolean(), fc.boolean(), async (value, encode, h2, gzip) => {
      gate.apply(openShop({}, value));
      const echo = encode(value);
      for (let split = 0; split <= echo.length; split++) {
        const text = await relay(`|\n${echo.slice(0, split)}`, `${echo.slice(split)}|`, h2, gzip);
        expect(text).toBe(`|\n${"*".repeat(echo.length)}|`);
      }
    }),
    { ...runs(20), endOnFailure: true },
  );
});

test("the Basic token, the reason phrase and a header's name are scrubbed too", async () => {
  const token = "sk_live_0123456789";
  const { gate } = await setUp(
    ({ headers }, response) =>
      response.writeHead(400, `Bad ${token}`, { [`X-${token}`]: "1" }).end(`${headers.authorization} acme`),
    { auth: { basic: { username: "{account}", password: "{token}" } }, parameters: { account: "acme" } },
    token,
  );
  const reply = await send(gate, `${SHOP}/`);
  expect(reply.reason).toBe(`Bad ${PLACEHOLDER}`);
  expect(reply.text).toBe(`${basic("acme", token).replace(/(?<= .*)[^=]/g, "*")} acme`);
  expect(reply.raw.join()).not.toContain(token);
});

test("a short secret is removed from headers only, and breaks no framing", async () => {
  const { gate } = await setUp(
    (_, response) => response.writeHead(200, { "X-Pin": "12", "Content-Length": "12" }).end("12 green men"),
    {},
    "12",
  );
  expect(await send(gate, `${SHOP}/`)).toMatchObject({
    text: "12 green men",
    headers: { "x-pin": PLACEHOLDER, "content-length": "12" },
  });
});

test("only encodings that the gate can read are offered, and any other is withheld", async () => {
  const { gate, origin } = await setUp(({ url }, response) =>
    response.writeHead(200, url === "/anyway" ? { "Content-Encoding": "compress" } : {}).end(SECRET),
  );
  const offered = async (headers) => {
    await send(gate, `${SHOP}/`, { headers });
    return origin.requests.at(-1).headers["accept-encoding"];
  };
  expect(await offered({ "Accept-Encoding": "zstd, gzip;q=0.8, *, br" })).toBe("gzip;q=0.8");
  expect(await offered({ "Accept-Encoding": "gzip, deflate" })).toBe("gzip, deflate");
  expect(await offered({ "Accept-Encoding": "zstd" })).toBe("identity");
  expect(await offered({ "Accept-Encoding": "gzip", Range: "bytes=5-" })).toBe("identity");
  expect(await offered({})).toBeUndefined();
  expect(await send(gate, `${SHOP}/anyway`)).toMatchObject({ status: 502, error: "upstream_error" });
});

test.each(["grpc-encoding", "Connect-Content-Encoding"])(
  "messages that %s says are compressed are withheld",
  async (name) => {
    const { gate, origin } = await setUp(({ url }, response) =>
      response.writeHead(200, { [name]: url.slice(1) }).end(zlib.gzipSync(SECRET)),
    );
    const headers = { "grpc-accept-encoding": "gzip", "connect-accept-encoding": "gzip" };
    expect(await send(gate, `${SHOP}/gzip`, { h2: true, headers })).toMatchObject({
      status: 502,
      error: "upstream_error",
    });
    expect(Object.keys(headers).map((offer) => origin.requests[0].headers[offer])).toEqual(["identity", "identity"]);
    expect((await send(gate, `${SHOP}/identity`, { h2: true })).status).toBe(200);
  },
);

test("compressed events keep their pace", async () => {
  const events = zlib.createGzip({ flush: zlib.constants.Z_SYNC_FLUSH });
  const { gate } = await setUp((_, response) => events.pipe(response.writeHead(200, { "Content-Encoding": "gzip" })));
  const { request, response } = start(await openTls(gate, "api.shop.test"), { path: "/", host: "api.shop.test" });
  request.end();
  events.write(`data: ${SECRET}\n\n`);
  const plain = (await response).on("error", () => {}).pipe(zlib.createGunzip());
  expect(await readUntil(plain, /\n\n/)).toBe(`data: ${"*".repeat(SECRET.length)}\n\n`);
  events.write("data: two\n\n");
  expect(await readUntil(plain, /\n\n/)).toBe("data: two\n\n");
});

test("a value that holds its scheme is also scrubbed where the origin names only the token", async () => {
  const origin = await startOrigin(({ headers }, response) =>
    response.end(`${headers.authorization}, or ${headers.authorization.split(" ")[1]}`),
  );
  const gate = await startGate([], { origins: { "a.test": origin } });
  const value = "Bearer 0123456789";
  gate.entries.agent = [{ name: "platform", value, hosts: [{ host: "a.test" }], header: "Authorization" }];
  expect((await send(gate, "https://a.test/")).text).toBe("*****************, or **********");
});
