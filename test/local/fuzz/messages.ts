// HTTP/1.1 messages, sound and doubtful, and an origin that records what it makes of the gate's.
import fc from "fast-check";
import { expect } from "vitest";
import { pairs } from "../../../lib/http/headers.ts";
import { edited, edits, joined, oneOf } from "../../support/fuzz.ts";
import { egress, shop, startGate } from "../../support/gate.ts";
import { serve } from "../../support/origin.ts";
import { collect } from "./llhttp.ts";

export const HOST = "api.shop.test";
/** A gate that waits for bytes which llhttp does not need fails its case. */
export const HANG = { timeout: 60_000, endOnFailure: true };
const PIECES = [...'\r\n\0\t\v\f :;,+-09a"\x7f\x85\xa0', "\r\n", "\r\n ", "\r\n\r\n", "0\r\n\r\n"];

const hex = (text) => text.length.toString(16);
const inChunks = (body, size = hex(body), extension = "", end = "\r\n", trailers = "") =>
  `${size}${extension}\r\n${body}${end}0\r\n${trailers}\r\n`;

/** The rest of a head and a body: first as the standard has them, then as two parsers might disagree. */
function framings(body) {
  const length = (value = body.length) => `Content-Length: ${value}\r\n`;
  const coding = (value = "chunked") => `Transfer-Encoding: ${value}\r\n`;
  const chunks = (...more) => `${coding()}\r\n${inChunks(body, ...more)}`;
  const sound = [
    `${length()}\r\n${body}`,
    `content-length:\t${body.length} \r\n\r\n${body}`,
    chunks(),
    chunks(`00${hex(body).toUpperCase()}`, ';a=b;c="d;e"', "\r\n", "X-Sum: 1\r\n"),
    `${coding("CHUNKED")}\r\n${[...body].map((byte) => `1\r\n${byte}\r\n`).join("")}0\r\n\r\n`,
  ];
  const lengths = [
    0,
    3,
    `00${body.length}`,
    `+${body.length}`,
    "-1",
    `0x${hex(body)}`,
    `${body.length}, ${body.length}`,
    "1 2",
    "1e1",
    "",
  ];
  const codings = [
    "identity",
    "chunked, chunked",
    "gzip, chunked",
    "chunked, identity",
    ",chunked",
    "chunked,",
    "xchunked",
    '"chunked"',
    "chunked;q=1",
    "\vchunked",
    "chunked\xa0",
    "\r\n chunked",
    "",
  ];
  const hidden = [
    "Transfer-Encoding : chunked\r\n",
    " Transfer-Encoding: chunked\r\n",
    "X: y\nTransfer-Encoding: chunked\r\n",
    "X: y\rTransfer-Encoding: chunked\r\n",
    "Transfer_Encoding: chunked\r\n",
  ];
  const sizes = [
    `0x${hex(body)}`,
    `+${hex(body)}`,
    ` ${hex(body)}`,
    `${hex(body)} `,
    `1${hex(body).padStart(16, "0")}`,
    "-1",
    "",
    "0",
  ];
  const doubtful = [
    ...[...lengths, 2n ** 64n + BigInt(body.length)].map((value) => `${length(value)}\r\n${body}`),
    ...[length(), length(0), "Connection: content-length\r\n"].map((second) => `${length()}${second}\r\n${body}`),
    ...[...codings.map(coding), ...hidden, coding() + coding(), `${coding()}Connection: transfer-encoding\r\n`].flatMap(
      (lines) => ["", length(4)].map((before) => `${before}${lines}\r\n${inChunks(body)}`),
    ),
    `${length(body.length + 5)}${coding()}\r\n0\r\n\r\n${body}`,
    `${coding()}${length(4)}\r\n${inChunks(body)}`,
    ...sizes.map((size) => chunks(size)),
    ...[";\n", ";a\rb", ';a="\r\n"', ";\0", " ;a", ";"].map((extension) => chunks(undefined, extension)),
    ...["\n", "\r", "", "XX"].map((end) => chunks(undefined, "", end)),
    ...[length(5), coding(), body, "X: y\n", " x\r\n", "\n"].map((trailers) => chunks(undefined, "", "\r\n", trailers)),
    `\r\n${body}`,
  ];
  return [sound, doubtful];
}

/** A message that must arrive, or one that may be refused. NNNNNN becomes the number of the case. */
function messages(soundStarts, otherStarts, bodies) {
  const [sound, doubtful] = [0, 1].map((index) => oneOf(...bodies.flatMap((body) => framings(body)[index])));
  const starts = oneOf(...soundStarts, ...otherStarts);
  const unsound = (texts, changes) => fc.tuple(texts, changes).map((both) => ({ text: edited(...both), sound: false }));
  return fc.oneof(
    joined(oneOf(...soundStarts), sound).map((text) => ({ text, sound: true })),
    unsound(joined(starts, doubtful), fc.constant([])),
    unsound(joined(starts, fc.oneof(sound, sound, doubtful)), edits(PIECES)),
  );
}

export const numbered = (text, number) => text.replaceAll("NNNNNN", `${number}`.padStart(6, "0"));

export const start = (method, path, more = "", version = "1.1") =>
  `${method} http://${HOST}/v1/${path} HTTP/${version}\r\nHost: ${HOST}\r\nX-Case: NNNNNN\r\n${more}`;
const SMUGGLED = `${start("DELETE", "orders/7")}\r\n`;
export const requests = messages(
  ["POST", "PUT", "GET", "DELETE"].map((method) => start(method, "files/a")).concat(start("POST", "orders/7")),
  [
    start("POST", "files/a", "Connection: keep-alive\r\n", "1.0"),
    start("POST", "files/a", "Expect: 100-continue\r\n"),
    start("POST", "orders/7", "Expect: 100-continue\r\n"),
    start("POST", "files/a", "Connection: close\r\n"),
    start("POST", "files/a", "Host: b.test\r\n"),
    `\r\n${start("HEAD", "files/a")}`,
  ],
  ["hello", SMUGGLED, `${start("GET", "files/inner")}\r\n`],
);

export const POISON = "HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\npoison";
export const responses = messages(
  ["HTTP/1.1 200 OK\r\nX-Case: NNNNNN\r\n", "HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 404 \r\n"],
  [
    ...[
      "204 No Content",
      "304 Not Modified",
      "205 Reset",
      "100 Continue",
      "101 Switching",
      "099 Low",
      "2000 OK",
      "200",
    ].map((status) => `HTTP/1.1 ${status}\r\n`),
    "HTTP/1.0 200 OK\r\nConnection: keep-alive\r\n",
    "HTTP/1.1 200 OK\r\nConnection: close\r\n",
  ],
  ["hello", POISON],
);

/** Only /v1/orders/{id} is denied. */
export const gateBefore = (origin, scheme = "http") =>
  startGate(
    [
      ...shop({
        urls: [`${scheme}://${HOST}/*`],
        actions: [
          { id: "all", default: "ALWAYS", match: [{ path: "/{path...}" }, { path: "/" }] },
          { id: "orders", default: "DENY", match: [{ path: "/v1/orders/{id}" }] },
        ],
      }),
      egress({ allow: [{ host: HOST }] }),
    ],
    { origins: { [HOST]: origin } },
  );

/** An origin that records each whole request, and each time that llhttp refuses the gate's bytes. */
export async function strictOrigin(server) {
  const faults = [];
  const take = (message, reply) =>
    collect(message, (whole) => {
      origin.requests.push(whole);
      reply.end("ok");
    });
  server.on("request", take).on("checkExpectation", take);
  server.on("clientError", ({ code }, socket) => {
    // A body that turns out to be broken is cut off.
    if (/^HPE_/.test(code) && code !== "HPE_INVALID_EOF_STATE") faults.push(code);
    socket.destroy();
  });
  const origin = Object.assign(await serve(server), { faults });
  return origin;
}

const FRAMING = /^(content-length|transfer-encoding)$/i;
const OWN = /^(host|connection|keep-alive|proxy-connection|te|trailer|expect|authorization|x-tidegate-session)$/i;
export const fieldsOf = (raw) => pairs(raw).filter(([name]) => !FRAMING.test(name) && !OWN.test(name));

/** A parser of any leniency reads this as llhttp does. */
export function expectPlain({ rawHeaders, rawTrailers }) {
  const framing = pairs(rawHeaders).filter(([name]) => FRAMING.test(name));
  expect(framing.join()).toMatch(/^(content-length,\d+|transfer-encoding,chunked)?$/i);
  expect(pairs(rawTrailers).filter(([name]) => FRAMING.test(name))).toEqual([]);
}
