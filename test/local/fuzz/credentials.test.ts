import { createHash } from "node:crypto";
import { validateHeaderName, validateHeaderValue } from "node:http";
import { unescape as percentDecode } from "node:querystring";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import fc from "fast-check";
import { expect, test } from "vitest";
import { readLogin } from "../../../dataplane/assess/identity.ts";
import { filtering } from "../../../dataplane/body/filter.ts";
import { resignChunks } from "../../../dataplane/credentials/aws-chunks.ts";
import { fieldMasker } from "../../../dataplane/credentials/field-masker.ts";
import { fillBody, fillHeader, fillQuery } from "../../../dataplane/credentials/placeholders.ts";
import { scrubHead } from "../../../dataplane/credentials/scrub-response.ts";
import { scrubFilter, scrubWhole } from "../../../dataplane/credentials/scrubber.ts";
import { InvalidEntry, parseChanges, showEntries } from "../../../lib/inject/parse.ts";
import { basic } from "../../support/client.ts";
import {
  attempt,
  chunked,
  edited,
  edits,
  holds,
  JSON_PIECES,
  joined,
  jsonText,
  latin1,
  mostly,
  mutated,
  oneOf,
  percent,
  SIZES,
  textOf,
} from "../../support/fuzz.ts";

const through = (stream, bytes, sizes) => buffer(Readable.from(chunked(bytes, sizes)).pipe(stream));
const values = joined("hunter2", textOf([...'a/+= %&\\"$é😀', "$&", "\r\n"], 4), "z");

test("an inject entry is refused without being quoted, or fits in a header and reads back as it is shown", () => {
  const wrong = (usual, ...others) =>
    fc.oneof({ arbitrary: usual, weight: 9 }, oneOf(...others, null, 7, [], "hunter2\n"));
  const host = mutated(oneOf("a.test", "*.A.test:443", "[::1]:80", "bücher.test", "0x7f.1"), [..."*:/[].0"], 1);
  const entries = fc.record({
    value: wrong(values, "", "\ud800"),
    hosts: wrong(fc.array(host, { minLength: 1, maxLength: 2 }), ["https://hunter2@a.test"]),
    header: wrong(oneOf("Authorization", undefined), "Host", "a b"),
    query: wrong(oneOf("key", undefined), ""),
    placeholder: wrong(fc.constant("PLACE"), undefined, " x"),
    body: wrong(fc.boolean(), undefined),
  });
  return holds(
    600,
    fc.tuple(oneOf("a", "__proto__", "a.b"), entries),
    ["header", "query", "refused"],
    ([name, fields]) => {
      let entry: object;
      try {
        entry = parseChanges({ [name]: fields }).get(name);
      } catch (error) {
        expect([error instanceof InvalidEntry, error.message.includes("hunter2")]).toEqual([true, false]);
        return "refused";
      }
      const shown = JSON.parse(JSON.stringify(showEntries([entry])))[name];
      expect(shown.value).toBeUndefined();
      expect(parseChanges({ [name]: { ...shown, value: fields.value } }).get(name)).toEqual(entry);
      if (!entry.header) return "query";
      validateHeaderName(entry.header);
      validateHeaderValue(entry.header, entry.value);
      return "header";
    },
  );
});

test("a placeholder in JSON is filled where it is a whole string, and nothing else changes", () => {
  const bodies = jsonText(["a", "b", "c", "PLACE"], ['"PLACE"', '"PL\\u0041CE"', '"xPLACE"', '"\\"PLACE\\"é"', "1e2"]);
  return holds(500, fc.tuple(mutated(bodies, JSON_PIECES, 1), values), [true, false], ([text, value]) => {
    const filled = fillBody(Buffer.from(text), "json", [{ placeholder: "PLACE", value }])?.body;
    const expected = attempt(() => JSON.parse(text, (_, any) => (any === "PLACE" ? value : any)));
    expect(attempt(() => JSON.parse(filled ?? text))).toEqual(expected);
    return filled !== undefined;
  });
});

test("entries are filled in one pass: the first has a shared placeholder, and no value is taken for another's", () => {
  const entries = ["A=B", "B=secret", "A=late", "C=unused"].map((pair) => ({
    placeholder: pair[0],
    value: pair.slice(2),
  }));
  for (const [format, sent, filled] of [
    ["json", '{"C":["A","B"]}', '{"C":["B","secret"]}'],
    ["form", "C=A&b=B", "C=B&b=secret"],
  ]) {
    const { body, used } = fillBody(Buffer.from(sent), format, entries);
    expect([`${body}`, [...used]]).toEqual([filled, entries.slice(0, 2)]);
  }
});

test("a placeholder in a form or query is filled where it is a whole value, and no field comes or goes", () => {
  const field = joined(
    oneOf("key", "k%65y", "other", ""),
    "=",
    oneOf("PLACE", "%50LACE", "xPLACE", "a=PLACE", "%ff+"),
    "&",
  );
  const forms = mutated(
    fc.array(field, { maxLength: 3 }).map((all) => all.join("")),
    [..."&=%;?"],
    1,
  );
  return holds(400, fc.tuple(forms, values), [true, false], ([text, value]) => {
    const entry = { placeholder: "PLACE", value, query: "key" };
    const read = (form) => [...new URLSearchParams(`&${form}`)];
    const filledIn = (only) =>
      read(text).map(([key, any]) => [key, any === "PLACE" && (only ?? key) === key ? value : any]);
    const target = fillQuery(`/?${text}`, entry);
    expect(read(fillBody(latin1(text), "form", [entry])?.body ?? text)).toEqual(filledIn());
    expect(read(target?.slice(2) ?? text)).toEqual(filledIn("key"));
    return target !== undefined;
  });
});

test("a placeholder in a header is filled only where it is the value, follows a scheme, or is half of Basic", () => {
  const sent = fc.oneof(
    joined(oneOf("", "Bearer ", "token  ", "a b "), oneOf("PLACE", "xPLACE", "PLACE PLACE,")),
    fc.tuple(oneOf("PLACE", "git", ""), oneOf("PLACE", "x:PLACE", "")).map((halves) => basic(...halves)),
  );
  return holds(200, mutated(sent, [..." =:"], 1), ["plain", "Basic", "left"], (text) => {
    const filled = fillHeader([["X-Key", text]], { header: "x-key", placeholder: "PLACE", value: "$&hunter2" });
    if (!filled) return "left";
    const [[, header]] = filled.headers;
    if (filled.tokens.length === 0) {
      expect(header).toMatch(/^(\S+ +)?\$&hunter2$/);
      return "plain";
    }
    // Whatever went out must be known to the scrubber.
    expect(header.split(/ +/)).toEqual(["Basic", filled.tokens[0].filled]);
    expect(atob(filled.tokens[0].filled)).toMatch(/^\$&hunter2:|^[^:]*:\$&hunter2$/);
    return "Basic";
  });
});

test("no decoder finds a secret after scrubbing, whichever of its characters were escaped and wherever it is cut", () => {
  const units = (character) =>
    character.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  const inJson = (text) => JSON.stringify(text).slice(1, -1);
  const CODECS = [
    {
      escapes: [percent, encodeURIComponent, (any) => encodeURIComponent(any).replace("%20", "+")],
      wrap: encodeURIComponent,
      unwrap: (text) => percentDecode(text.replaceAll("+", " ")),
    },
    {
      escapes: [units, (any) => inJson(any).replace("/", "\\/")],
      wrap: inJson,
      unwrap: (text) => attempt(() => JSON.parse(`"${text}"`)) ?? text,
    },
  ];
  const layouts = textOf(["@", "@", "hunter", "hunter2", "z", "-"], 4);
  const cases = fc.tuple(values, oneOf(...CODECS), fc.boolean(), fc.nat(), layouts, SIZES);
  return holds(400, cases, [true, false], async ([value, { escapes, wrap, unwrap }, twice, choice, layout, sizes]) => {
    const spell = (character, at) => escapes[(choice >> (at % 24)) % escapes.length](character);
    const once = layout.replaceAll("@", () => value.replace(/[^a-z0-9]/gu, spell));
    const text = twice ? wrap(once) : once;
    const decode = (any) => unwrap(twice ? unwrap(any) : any);
    const secrets = [{ value, placeholder: "PLACE", inBodies: "placeholder" }];
    const clean = `${scrubWhole(Buffer.from(text), secrets)}`;
    expect(decode(clean)).not.toContain(value);
    if (!decode(text).includes(value)) expect(clean).toBe(text);
    expect(`${await through(filtering(scrubFilter(secrets)), Buffer.from(text), sizes)}`).toBe(clean);
    const header = Buffer.from(text).toString("latin1");
    const head = scrubHead({ status: 302, reason: header, headers: [["Location", header]] }, secrets);
    expect([head.reason, head.headers[0][1]].map((any) => `${latin1(any)}`)).toEqual([clean, clean]);
    return clean !== text;
  });
});

test("a masked field keeps no character, and the answer stays the same JSON otherwise, wherever it is cut", () => {
  const scalars = [
    '"ghs_1"',
    '""',
    '"a\\"b\\\\"',
    '"\\u0041é"',
    '"\\"token\\":\\"x\\""',
    `"${"k".repeat(300)}"`,
    "null",
  ];
  const answers = jsonText(["token", "token", "a", "my_token"], scalars);
  return holds(300, fc.tuple(answers, SIZES), [true, false], async ([text, sizes]) => {
    const masked = await through(filtering(fieldMasker(["other", "token"])), Buffer.from(text), sizes);
    const read = (json, mask) =>
      JSON.parse(json, (key, any) => (key === "token" && typeof any === "string" ? mask(any) : any));
    expect(masked.length).toBe(Buffer.byteLength(text));
    expect(read(masked, (value) => value.replaceAll("*", ""))).toEqual(read(text, () => ""));
    return `${masked}` !== text;
  });
});

test("signed chunks keep their data and are chained to the new signature, or the upload is refused", () => {
  const sha256 = (data) => createHash("sha256").update(data, "latin1").digest("hex");
  const sign = (kind, text) => sha256(`${kind}\n${text}`);
  function write(chunks, trailer, signed) {
    let previous = "seed";
    const next = (kind, text) => {
      previous = signed ? sign(kind, `${previous}\n${text}`) : "0".repeat(64);
      return previous;
    };
    const head = (data) =>
      `${data.length.toString(16)};chunk-signature=${next("PAYLOAD", `${sha256("")}\n${sha256(data)}`)}\r\n`;
    const body = chunks.map((data) => `${head(data)}${data}\r\n`).join("") + head("");
    return trailer
      ? `${body}${trailer}\r\nx-amz-trailer-signature:${next("TRAILER", sha256(`${trailer}\n`))}\r\n\r\n`
      : `${body}\r\n`;
  }
  const data = fc.array(textOf(["a", "\xff", "\r\n", `0;chunk-signature=${"0".repeat(64)}\r\n`], 4, 1), {
    maxLength: 3,
  });
  const trailers = oneOf("", "x-amz-checksum-crc32:AAAAAA==", `x-amz-checksum-sha256:${"0".repeat(64)}`);
  const cases = fc.tuple(data, trailers, edits([..."0f;\r\n-"], 1), SIZES);
  return holds(200, cases, ["signed", "damaged", "refused"], async ([chunks, trailer, changes, sizes]) => {
    const sent = latin1(edited(write(chunks, trailer, false), changes));
    const [cut, whole] = await Promise.all(
      [sizes, [sent.length]].map((any) => {
        const stream = resignChunks("seed", async (kind, text) => sign(kind, text));
        return through(stream, sent, any).then(
          (bytes) => bytes.toString("latin1"),
          () => stream.errored?.refusal.code,
        );
      }),
    );
    expect(cut).toBe(whole);
    if (changes.length === 0) expect(whole).toBe(write(chunks, trailer, true));
    if (whole === "bad_request") return "refused";
    expect(whole.length).toBe(sent.length);
    return changes.length === 0 ? "signed" : "damaged";
  });
});

test("a proxy login reads back, and the session header wins", () => {
  const word = textOf([..."a1 é%😀\0"], 4, 1);
  const cases = fc.tuple(word, joined(word, mostly("", ":", ":x")), oneOf("Basic ", "basic  "), fc.option(word));
  return holds(100, cases, [true, false], ([user, password, scheme, tag]) => {
    const headers = [["Proxy-Authorization", basic(user, password).replace("Basic ", scheme)]];
    if (tag) headers.push(["X-Tidegate-Session", Buffer.from(tag).toString("latin1")]);
    expect(readLogin(headers)).toEqual({ password, sessionTag: tag ?? user });
    return tag === null;
  });
});
