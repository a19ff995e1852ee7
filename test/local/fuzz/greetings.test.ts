// What comes before HTTP: a tunnel's first bytes, the ClientHello, SOCKS5 and the sidecar's DNS.
import { once } from "node:events";
import { Duplex, PassThrough } from "node:stream";
import { buffer } from "node:stream/consumers";
import { setImmediate } from "node:timers/promises";
import { connect, createSecureContext, TLSSocket } from "node:tls";
import { decode } from "dns-packet";
import fc from "fast-check";
import { expect, test } from "vitest";
import { helloNames, recognise } from "../../../dataplane/listeners/first-bytes.ts";
import { answer, answerStream } from "../../../dataplane/sidecar/dns.ts";
import { dial, readUntil } from "../../support/client.ts";
import {
  chunked,
  edited,
  edits,
  holds,
  latin1,
  mostly,
  mutated,
  oneOf,
  PLACE,
  SIZES,
  textOf,
} from "../../support/fuzz.ts";
import { egress, startGate } from "../../support/gate.ts";
import { originLeaf, startRawOrigin } from "../../support/origin.ts";

const BYTES = [..."\0\x01\x02\x03\x05\x16\xc0\xff."];
const short = (number) => String.fromCharCode(number >> 8, number & 255);
const sized = (text) => short(text.length) + text;
const counted = (text) => String.fromCharCode(text.length) + text;

test("what a tunnel carries does not depend on where its first bytes are cut", () => {
  const openings = oneOf(
    "GET /a",
    "OPTIONS * ",
    "POST http://a",
    "PRI * HTTP/2.0\r\n",
    "\x16\x03\x01",
    "SSH-2.0",
    "PUT",
  );
  return holds(150, mutated(openings, [..." /*P\r\n\x16"]), ["tls", "http/1.1", "h2", "other"], (text) => {
    const whole = recognise(latin1(`${text}\r\n`));
    for (let end = 1; end <= text.length; end++)
      expect([undefined, whole]).toContain(recognise(latin1(text.slice(0, end))));
    expect(whole).toBeDefined();
    return whole;
  });
});

/** OpenSSL's own hello, in the parts around its extensions. It names no server. */
async function realHello() {
  const written = new PassThrough();
  const client = connect({ socket: new Duplex({ read() {}, write: (chunk, _, done) => written.write(chunk, done) }) });
  const [record] = await once(written, "data");
  client.destroy();
  const suites = 44 + record[43];
  const extensions = suites + 2 + record.readUInt16BE(suites) + 2;
  return [record.toString("latin1", 9, extensions), record.toString("latin1", extensions + 2)];
}

const secureContext = createSecureContext(originLeaf);

/** The name for which OpenSSL would choose a site, or undefined if it refuses the hello. */
function nameToOpenssl(bytes) {
  return new Promise((resolve) => {
    const wire = new Duplex({
      read() {},
      write(chunk, _, done) {
        resolve(chunk[0] === 0x16 ? "no name" : undefined);
        done();
      },
    });
    const server = new TLSSocket(wire, { isServer: true, secureContext, SNICallback: resolve });
    for (const event of ["error", "_tlsError", "end", "close"]) server.on(event, () => resolve(undefined));
    server.resume();
    wire.push(bytes);
    wire.push(null);
  });
}

test("a ClientHello passes only if OpenSSL finds the tunnel's host in it or refuses it, however it is cut", async () => {
  const [before, others] = await realHello();
  const entry = (name) => `\0${sized(name)}`;
  const extension = (list) => `\0\0${sized(list)}`;
  const naming = (name) => extension(sized(entry(name)));
  const names = fc.oneof(
    oneOf("a.test", "A.TEST.").map(naming),
    oneOf(
      ...["b.test", "\xe1.test", "a.test\0.b.test", "a.test.."].map(naming),
      "",
      naming("a.test") + naming("b.test"),
      extension(sized(entry("a.test") + entry("b.test"))),
      extension(sized(`\x01${sized("b.test")}`) + sized(entry("a.test"))),
    ),
  );
  const flips = fc.array(fc.tuple(PLACE, oneOf(1, 2, 0x20, 0x80)), { maxLength: 1 });
  const cases = fc.tuple(names, flips, oneOf(2 ** 14, 150, 9), SIZES);
  await holds(250, cases, ["a.test", "refused"], async ([named, changes, recordSize, sizes]) => {
    const body = before + sized(named + others);
    const hello = latin1(`\x01\0${sized(body)}`);
    // Around the name, where a flipped bit matters most.
    for (const [place, bit] of changes) hello[before.length + (place % (named.length + 12))] ^= bit;
    const records = chunked(hello, [recordSize]).map((part) => `\x16\x03\x01${sized(part.toString("latin1"))}`);
    const bytes = latin1(records.join(""));
    const socket = new PassThrough();
    const passing = helloNames(socket, "a.test");
    for (const chunk of chunked(bytes, sizes)) socket.write(chunk);
    socket.end();
    if (!(await passing)) {
      expect(changes.length === 0 && named === naming("a.test")).toBe(false);
      return "refused";
    }
    expect((await buffer(socket)).equals(bytes)).toBe(true);
    const name = await nameToOpenssl(bytes);
    expect(name ?? "a.test").toMatch(/^a\.test\.?$/i);
    return name;
  });
});

/** RFC 1928 and 1929: the name that a whole exchange asks to connect to. */
function socksTarget(text) {
  let at = 0;
  const take = (length) => {
    at += length;
    return text.slice(at - length, at);
  };
  const field = () => take(take(1).charCodeAt(0));
  const [version, methods] = [take(1), field()];
  if (methods.includes("\x02")) take(1) && [field(), field()];
  else if (!methods.includes("\0")) return undefined;
  const [request, name, port] = [take(4), field(), take(2)];
  const connects = version === "\x05" && request.startsWith("\x05\x01") && request.endsWith("\x03");
  return connects && port === short(443) ? name : undefined;
}

test("SOCKS5 opens a tunnel only to the allowed name, however its messages are cut or joined", async () => {
  const origin = await startRawOrigin((socket) => socket.resume().end());
  const allowed = egress({ socks5: true, allow: [{ host: "a.test", ports: [443] }] });
  const gate = await startGate([allowed], { origins: { "a.test": origin } });
  const greetings = oneOf("\x05\x01\0", `\x05\x02\0\x02\x01${counted("tag")}${counted("")}`, "\x05\x01\x01");
  const names = mostly("a.test", "A.Test.", "b.test", "a.test\0", "\xe1.test", "");
  const exchanges = fc
    .tuple(greetings, names)
    .map(([greeting, name]) => `${greeting}\x05\x01\0\x03${counted(name)}${short(443)}`);
  await holds(120, fc.tuple(mutated(exchanges, BYTES, 1), SIZES), [true, false], async ([text, sizes]) => {
    const socket = await dial(gate.socksPort, { allowHalfOpen: true });
    const replies = readUntil(socket, /(?!)/);
    for (const chunk of chunked(latin1(text), sizes)) await setImmediate(socket.write(chunk));
    socket.end();
    const opened = (await replies).endsWith("\x05\0\0\x01\0\0\0\0\0\0");
    socket.destroy();
    expect(opened).toBe(/^a\.test\.?$/i.test(socksTarget(text) ?? ""));
    return opened;
  });
  expect(gate.dials.filter(({ port }) => port !== origin.port)).toEqual([]);
  expect(gate.lines.filter(({ event }) => event === "gate_failed")).toEqual([]);
});

const labels = fc.oneof(
  fc.array(textOf([..."aZ0-_.\0\xff\xc3\xa9"], 6, 1), { minLength: 1, maxLength: 4 }),
  fc.constant([63, 63, 63, 61].map((length) => "a".repeat(length))),
);
const queries = fc
  .tuple(labels, mostly(1, 28, 16, 65), mostly(1, 3, 255))
  .map(
    ([name, type, kind]) => `\0\x07\x01\0\0\x01\0\0\0\0\0\0${name.map(counted).join("")}\0${short(type)}${short(kind)}`,
  );

test("a DNS answer fits a datagram and repeats its question byte for byte, as resolvers require", () =>
  holds(500, fc.tuple(queries, edits(BYTES)), [0, 1, "dropped"], ([query, changes]) => {
    const response = answer(latin1(edited(query, changes)), "IPv4");
    if (changes.length === 0) expect(response.toString("latin1", 12, query.length)).toBe(query.slice(12));
    if (!response) return "dropped";
    expect(response.length).toBeLessThanOrEqual(512);
    return decode(response).answers.length;
  }));

test("DNS over TCP gives each query the answer that it would get by itself, however the stream is cut", () =>
  holds(60, fc.tuple(fc.array(queries, { maxLength: 3 }), SIZES), [0, 3], async ([all, sizes]) => {
    const responses = await buffer(answerStream(chunked(latin1(all.map(sized).join("")), sizes), "IPv6"));
    const expected = all.map((query) => sized(answer(latin1(query), "IPv6").toString("latin1")));
    expect(responses.toString("latin1")).toBe(expected.join(""));
    return all.length;
  }));
