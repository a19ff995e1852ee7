// Every property takes its seed and its number of cases from here, so that `npm run test:fuzz` can change both.
import { appendFileSync } from "node:fs";
import fc from "fast-check";
import { expect } from "vitest";

const { FUZZ_SEED = "20270101", FUZZ_SCALE = "1", FUZZ_TALLY } = process.env;

/** The parameters for one `fc.assert`, which runs `count` cases in `npm test`. */
export function runs(count) {
  const numRuns = Math.ceil(count * Number(FUZZ_SCALE));
  if (FUZZ_TALLY) appendFileSync(FUZZ_TALLY, `${numRuns}\n`);
  return { seed: Number(FUZZ_SEED), numRuns };
}

/**
 * `check` asserts, and returns a word for the way that its case went. Each of `outcomes` must occur, because a
 * property also holds for a generator whose every case is refused at the door.
 */
export async function holds(count, arbitrary, outcomes, check, options = {}) {
  const reached = new Set();
  const property = fc.asyncProperty(arbitrary, async (value) => void reached.add(await check(value)));
  await fc.assert(property, { ...runs(count), ...options });
  expect([...reached]).toEqual(expect.arrayContaining(outcomes));
}

export const oneOf = (...values) => fc.constantFrom(...values);

export const mostly = (usual, ...others) =>
  fc.oneof({ arbitrary: fc.constant(usual), weight: 3 }, { arbitrary: oneOf(...others), weight: 1 });

/** Up to `maxLength` of these pieces in a row. */
export const textOf = (pieces, maxLength, minLength = 0) =>
  fc.array(oneOf(...pieces), { minLength, maxLength, size: "max" }).map((parts) => parts.join(""));

/** Each part is a text or an arbitrary for one. */
export const joined = (...parts) =>
  fc.tuple(...parts.map((part) => (typeof part === "string" ? fc.constant(part) : part))).map((all) => all.join(""));

/** A place in something whose length is not known yet. fast-check would favour the two ends. */
export const PLACE = fc.noBias(fc.nat(2 ** 20));

/** Up to `maxLength` edits, each of which takes out a few characters and puts in one of `pieces`, or nothing. */
export const edits = (pieces, maxLength = 2) =>
  fc.array(fc.tuple(PLACE, mostly(0, 1, 2, 5), oneOf("", ...pieces)), { maxLength });

export const edited = (text, changes) =>
  changes.reduce((before, [place, length, piece]) => {
    const at = place % (before.length + 1);
    return before.slice(0, at) + piece + before.slice(at + length);
  }, text);

export const mutated = (texts, pieces, maxLength) =>
  fc.tuple(texts, edits(pieces, maxLength)).map(([text, changes]) => edited(text, changes));

/** The sizes of a stream's chunks, in turn. */
export const SIZES = fc.array(oneOf(1, 2, 3, 7, 20, 64, 5000), { minLength: 1, maxLength: 5 });

export function chunked(bytes, sizes) {
  const chunks = [];
  for (let at = 0; at < bytes.length; at += chunks.at(-1).length)
    chunks.push(Buffer.from(bytes.subarray(at, at + sizes[chunks.length % sizes.length])));
  return chunks;
}

/** An oracle's answer, or undefined where it throws. */
export function attempt(read) {
  try {
    return read();
  } catch {
    return undefined;
  }
}

export const latin1 = (text) => Buffer.from(text, "latin1");
export const percent = (text) => Buffer.from(text).toString("hex").replace(/../g, "%$&");

/** JSON as text, so that keys can repeat and each value has several spellings. */
export function jsonText(keys, scalars, depth = 3) {
  if (depth === 0) return oneOf(...scalars);
  const below = jsonText(keys, scalars, depth - 1);
  return fc.oneof(
    oneOf(...scalars),
    fc.array(below, { maxLength: 3 }).map((items) => `[${items}]`),
    { arbitrary: jsonObject(keys, below), weight: 2 },
  );
}

export const jsonObject = (keys, values) =>
  fc
    .array(joined('"', oneOf(...keys), mostly('":', '" :\n\t'), values), { maxLength: 3 })
    .map((members) => `{${members}}`);

export const JSON_PIECES = [...'"\\,:{}[]0-.e \n\0', "\uFEFF", "/**/", "//", "\u00a0", "\\u0061", "\\ud800"];
