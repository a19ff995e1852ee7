// Echoes in the encodings that servers apply to a whole message, and in answers to other requests.
import { createHash } from "node:crypto";
import type { Writable } from "node:stream";
import fc from "fast-check";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { echoOf, narrowing } from "../../../dataplane/credentials/echo.ts";
import { scrubFilter, scrubWhole } from "../../../dataplane/credentials/scrubber.ts";
import { sieveFor } from "../../../dataplane/credentials/sieve.ts";
import { openHttp2, readUntil, send } from "../../support/client.ts";
import { chunked, runs, SIZES } from "../../support/fuzz.ts";
import { egress, openShop, sandbox, secret, shop, startGate, TOKEN } from "../../support/gate.ts";
import { startOrigin } from "../../support/origin.ts";

const SHOP = "https://api.shop.test";
const masking = (value) => [{ value, placeholder: "PLACE", inBodies: "mask" }];
const wrapped = (text, width, end) => text.replace(new RegExp(`.{${width}}`, "g"), `$&${end}`);
const base64 = (text) => Buffer.from(text).toString("base64");
const hex = (text) => Buffer.from(text).toString("hex");
const from = (encoding) => (bytes) => `${Buffer.from(`${bytes}`.replace(/\s|\\n|&#13;/g, ""), encoding)}`;
const punctuation = (spell) => (text) => text.replace(/[^A-Za-z0-9|]/g, (any) => spell(any.charCodeAt(0)));
const NAMED = { "&": "&amp;", "<": "&lt;", '"': "&quot;", "'": "&#039;" };
const html = (text) => text.replace(/[&<"']/g, (any) => NAMED[any]);

/** Each with its decoder. */
const ENCODINGS = {
  base64: [base64, from("base64")],
  base64url: [(text) => Buffer.from(text).toString("base64url"), from("base64url")],
  MIME: [(text) => wrapped(base64(text), 76, "\r\n"), from("base64")],
  "indented PEM": [(text) => wrapped(base64(text), 64, "\n    "), from("base64")],
  "a file in GitHub's JSON": [(text) => wrapped(base64(text), 60, "\\n"), from("base64")],
  "Java's XML": [(text) => wrapped(base64(text), 76, "&#13;\n"), from("base64")],
  hex: [hex, from("hex")],
  "lines of upper-case hex": [(text) => wrapped(hex(text).toUpperCase(), 60, "\n"), from("hex")],
  "UTF-16LE": [(text) => Buffer.from(text, "utf16le"), (bytes) => bytes.toString("utf16le")],
  "UTF-16BE": [
    (text) => Buffer.from(text, "utf16le").swap16(),
    (bytes) => Buffer.from(bytes).swap16().toString("utf16le"),
  ],
};

const ESCAPES = {
  HTML: html,
  "HTML twice": (text) => html(html(text)),
  "JSON in HTML": (text) => html(JSON.stringify(text).slice(1, -1)),
  "decimal entities": punctuation((code) => `&#${code};`),
  "hex entities": punctuation((code) => `&#x${code.toString(16).toUpperCase()};`),
  JavaScript: punctuation((code) => `\\x${code.toString(16)}`),
  "quoted-printable": (text) => text.replaceAll("=", "=3D").replace(/(=3D|.){75}/g, "$&=\r\n"),
  "base64 in a URL": (text) => encodeURIComponent(base64(text)),
  "base64 in PHP's JSON": (text) => base64(text).replaceAll("/", "\\/"),
  "a URL in base64": (text) => base64(encodeURIComponent(text)),
};

const values = fc.stringMatching(/^[a-z]{2}[A-Za-z0-9_/+=?>~&<"'-]{10,90}$/, { size: "max" });
const around = fc.nat(90).map((length) => "|".repeat(length));

function streamed(bytes, value, sizes) {
  const filter = scrubFilter(masking(value));
  return Buffer.concat([...chunked(bytes, sizes).map((chunk) => filter(chunk)), filter()]);
}

describe("at any alignment, and however it is cut,", () => {
  test.each(Object.entries(ENCODINGS))(
    "an echo in %s decodes to asterisks, and the rest as before",
    (_, [encode, decode]) => {
      const property = fc.property(values, around, around, SIZES, (value, before, after, sizes) => {
        const bytes = Buffer.from(encode(before + value + after));
        const clean = scrubWhole(bytes, masking(value));
        expect(streamed(bytes, value, sizes)).toEqual(clean);
        expect(clean.length).toBe(bytes.length);
        // In base64, the first and the last byte may share a character with their neighbours.
        const stars = `\\|{${before.length}}.\\*{${value.length - 2}}.\\|{${after.length}}`;
        expect(decode(clean)).toMatch(new RegExp(`^${stars}$`, "s"));
      });
      fc.assert(property, runs(60));
    },
  );

  test.each(Object.entries(ESCAPES))("an echo in %s leaves nothing of the secret", (_, encode) => {
    const property = fc.property(values, around, SIZES, (value, before, sizes) => {
      const bytes = Buffer.from(encode(`${before}${value}|`));
      const clean = scrubWhole(bytes, masking(value));
      expect(streamed(bytes, value, sizes)).toEqual(clean);
      expect(clean.length).toBe(bytes.length);
      const [longest] = `${clean}`.match(/\*+|[Kioq]+/g).sort((one, other) => other.length - one.length);
      expect(longest.length).toBeGreaterThanOrEqual(value.length);
    });
    fc.assert(property, runs(60));
  });
});

test("a line that ends as an echo begins is not held back, unless it is long enough to have been wrapped", () => {
  const passed = (text) => `${scrubFilter(masking(TOKEN))(Buffer.from(text))}`;
  const long = "A".repeat(75);
  expect(["step 7\n", "abc\n", `${long}c\n\n`, `${long}c\n`].map(passed)).toEqual([
    "step 7\n",
    "abc\n",
    `${long}c\n\n`,
    long,
  ]);
});

test("a secret of short words is found with a soft break at any place", () => {
  const value = "open-the-pod-door";
  for (let at = 1; at < value.length; at++) {
    const echo = `${value.slice(0, at)}=\r\n${value.slice(at)}`;
    for (const sizes of [[1], [99]])
      expect(`${streamed(Buffer.from(`open op ${echo} en`), value, sizes)}`).toBe(`open op ${"*".repeat(20)} en`);
  }
});

test("of many secrets, each is found in each form, and the rest of the data stays", () => {
  const values = Array.from({ length: 70 }, (_, at) =>
    createHash("sha1")
      .update(`${at}`)
      .digest("hex")
      .slice(at % 25),
  );
  const secrets = values.map((value) => ({ value, placeholder: "P", inBodies: "mask" }));
  for (const [at, value] of values.entries()) {
    const echo = Buffer.from(value).toString(at % 2 ? "hex" : "utf8");
    const filter = scrubFilter(secrets);
    const pieces = [`one ${echo.slice(0, at % 9)}`, `${echo.slice(at % 9)} two`].map((any) => filter(Buffer.from(any)));
    expect([...pieces, filter()].join("")).toBe(`one ${(at % 2 ? "2a" : "*").repeat(value.length)} two`);
  }
});

test("the sieve for many long secrets is not made again for each piece", () => {
  const secrets = Array.from({ length: 40 }, (_, at) => masking(`${at}-token`.padEnd(1000, "k"))[0]);
  const suspects = narrowing(secrets);
  suspects(Buffer.from("one"));
  const cores = vi.spyOn(echoOf(secrets[0].value).forms[0], "cores", "get");
  expect([suspects(Buffer.from("two")), cores.mock.calls]).toEqual([[], []]);
});

test("the sieve finds what a plain search finds", () => {
  const text = (maxLength) => fc.string({ unit: fc.constantFrom("a", "b"), maxLength, size: "max" }).map(Buffer.from);
  const groups = fc.array(fc.array(text(22), { maxLength: 2 }), { maxLength: 6 });
  const property = fc.property(groups, text(40), text(3), fc.nat(11), (all, before, after, which) => {
    const data = Buffer.concat([before, all.flat()[which] ?? after, after]);
    const bits = all.map((group, index) => Number(group.some((any) => data.includes(any))) << index);
    expect(sieveFor(all)(data)).toBe(bits.reduce((sum, bit) => sum + bit, 0));
  });
  fc.assert(property, runs(500));
});

test("a request's headers that come back in base64 are scrubbed, in the body and in a header", async () => {
  const origin = await startOrigin(({ headers }, response) => {
    const echo = base64(`auth: ${headers.authorization}.`);
    response.writeHead(200, { "X-Debug": echo }).end(echo);
  });
  const reply = await send(await startGate(openShop(), { origins: { "api.shop.test": origin } }), `${SHOP}/`);
  for (const echo of [reply.text, reply.headers["x-debug"]]) expect(atob(echo)).toMatch(/^auth: Bearer .\*{30}.\.$/s);
});

test("a gRPC message that ends as an echo begins is not held back, and one that is cut in an echo is", async () => {
  const message = (text) => `\0\0\0\0${String.fromCharCode(text.length)}${text}`;
  let sink: Writable;
  const origin = await startOrigin((_, response) => {
    sink = response.writeHead(200, { "Content-Type": "application/grpc" });
    sink.write(message("yes"));
  });
  const gate = await startGate(openShop(), { origins: { "api.shop.test": origin } });
  const call = (await openHttp2(gate, "api.shop.test")).request({ ":path": "/" }).on("error", () => {});
  expect(await readUntil(call, /yes/)).toBe(message("yes"));
  sink.write(message(`| ${TOKEN}`).slice(0, -10));
  expect(await readUntil(call, /\| /)).toMatch(/\| $/);
  sink.write(TOKEN.slice(-10));
  expect(await readUntil(call, /\*{32}/)).toBe("*".repeat(32));
});

describe("an answer to a request that got no credential", () => {
  const [RULE, ENTRY, ELSEWHERE] = ["rule-secret-0123", "entry-secret-0123", "other-hosts-secret"];
  const LOG = [TOKEN, RULE, ENTRY, ELSEWHERE].join();
  const stars = ({ length }) => "*".repeat(length);

  async function setUp(protocol) {
    const origin = await startOrigin((_, response) => response.writeHead(200, { "X-Last": TOKEN }).end(LOG), {
      protocol,
    });
    const allow = [
      {
        host: "api.shop.test",
        methods: ["POST"],
        secret: { header: "X-Key", secretKeyRef: { name: "llm", key: "key" } },
      },
      { host: "api.shop.test" },
    ];
    const resources = [...shop(), egress({ allow }), secret("llm", { key: RULE }, "tidegate-system")];
    const gate = await startGate(resources, { origins: { "api.shop.test": origin } });
    gate.entries.agent = [
      { name: "here", value: ENTRY, hosts: [{ host: "api.shop.test" }], header: "X-Entry", placeholder: "E" },
      { name: "there", value: ELSEWHERE, hosts: [{ host: "a.test" }], header: "X-Entry" },
    ];
    return { origin, gate, allow };
  }

  test.each([
    ["GET", "https"],
    ["TRACE", "https"],
    ["GET", "http"],
  ])("loses the app's, the rule's and the entries' secrets of its host (%s over %s)", async (method, scheme) => {
    const { origin, gate } = await setUp(scheme);
    const reply = await send(gate, `${scheme}://api.shop.test/log`, { method });
    expect(reply.text).toBe([...[TOKEN, RULE, ENTRY].map(stars), ELSEWHERE].join());
    expect(reply.headers["x-last"]).toBe("replaced_by_egress_proxy");
    expect(origin.requests[0].raw.join()).not.toMatch(/secret|sk_live/);
  });

  test("loses them for a day after they have been replaced", async () => {
    const { gate, allow } = await setUp("https");
    await send(gate, `${SHOP}/log`);
    const llm = secret("llm", { key: "next-rule-secret" }, "tidegate-system");
    gate.apply([...shop({}, "next-app-secret"), egress({ allow }), llm]);
    gate.entries.agent = [{ ...gate.entries.agent[0], value: "next-entry-secret" }];
    onTestFinished(() => void vi.useRealTimers());
    for (const hours of [0, 23]) {
      vi.setSystemTime(Date.now() + hours * 3_600_000);
      expect((await send(gate, `${SHOP}/log`)).text).toBe([...[TOKEN, RULE, ENTRY].map(stars), ELSEWHERE].join());
    }
    // Another sandbox never had the entry, so it may not test guesses at its value.
    gate.sandboxes.put(sandbox({ id: "later", addresses: ["127.0.0.2"] }));
    gate.entries.later = gate.entries.agent;
    const other = await send(gate, `${SHOP}/log`, { from: "127.0.0.2" });
    expect(other.text).toBe([stars(TOKEN), stars(RULE), ENTRY, ELSEWHERE].join());
    vi.setSystemTime(Date.now() + 2 * 3_600_000);
    expect((await send(gate, `${SHOP}/log`)).text).toBe(LOG);
  });
});
