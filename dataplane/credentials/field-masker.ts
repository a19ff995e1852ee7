// Some providers put a credential of their own into ordinary answers, as GitHub does with temp_clone_token.
import { memoize } from "../../lib/memoize.ts";
import { type Filter, NOTHING } from "../body/filter.ts";
import { type Sieve, sieveFor } from "./sieve.ts";

/** More than a name with its quotes, colon and spaces. */
const KEY_SPAN = 256;
/** A string up to its closing quote. The group is a backslash that the end of a chunk has parted from its escape. */
const VALUE = String.raw`[^"\\]*(?:\\.[^"\\]*)*(\\?)`;

const sieveOf = memoize((names: string[]): Sieve => sieveFor([names.map((name) => Buffer.from(`"${name}"`))]));

export const mayHoldField = (names: string[], data: Buffer): boolean => sieveOf(names)(data) !== 0;

// Inside a JSON string the quotes would be escaped, so a text that only mentions a name is left alone.
const memberOf = memoize(
  (names: string[]): RegExp => new RegExp(`("(?:${names.join("|")})"\\s{0,32}:\\s{0,32}")${VALUE}`, "gs"),
);

/** Masks the string values of these JSON members in a stream. It keeps the length, and holds nothing back. */
export function fieldMasker(names: string[]): Filter {
  let sent = "";
  return (chunk) => {
    if (!chunk) return NOTHING;
    if (chunk.length > KEY_SPAN) {
      const seam = sent + chunk.toString("latin1", 0, KEY_SPAN);
      if (!names.some((name) => seam.includes(name)) && !mayHoldField(names, chunk)) {
        sent = chunk.toString("latin1", chunk.length - KEY_SPAN);
        return chunk;
      }
    }
    const text = sent + chunk.toString("latin1");
    const start = sent.length;
    let masked: Buffer | undefined;
    sent = text.slice(-KEY_SPAN);
    for (const { 0: whole, 1: key = "", 2: backslash, index } of text.matchAll(memberOf(names))) {
      const end = index + whole.length;
      if (end === text.length) sent = key + backslash;
      if (end <= start) continue;
      masked ??= Buffer.from(chunk);
      masked.fill("*", Math.max(index + key.length - start, 0), end - start);
    }
    return masked ?? chunk;
  };
}
