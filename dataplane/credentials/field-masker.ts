// Some providers put a credential of their own into ordinary answers, as GitHub does with temp_clone_token.
import { type Filter, NOTHING } from "../body/filter.ts";

/** More than a name with its quotes, colon and spaces. */
const KEY_SPAN = 256;
/** A string up to its closing quote. The group is a backslash that the end of a chunk has parted from its escape. */
const VALUE = String.raw`[^"\\]*(?:\\.[^"\\]*)*(\\?)`;

/** Masks the string values of these JSON members in a stream. It keeps the length, and holds nothing back. */
export function fieldMasker(names: string[]): Filter {
  // Inside a JSON string the quotes would be escaped, so a text that only mentions a name is left alone.
  const member = new RegExp(`("(?:${names.join("|")})"\\s{0,32}:\\s{0,32}")${VALUE}`, "gs");
  let sent = "";
  return (chunk) => {
    if (!chunk) return NOTHING;
    const text = sent + chunk.toString("latin1");
    const start = sent.length;
    let masked: Buffer | undefined;
    sent = text.slice(-KEY_SPAN);
    for (const { 0: whole, 1: key = "", 2: backslash, index } of text.matchAll(member)) {
      const end = index + whole.length;
      if (end === text.length) sent = key + backslash;
      if (end <= start) continue;
      masked ??= Buffer.from(chunk);
      masked.fill("*", Math.max(index + key.length - start, 0), end - start);
    }
    return masked ?? chunk;
  };
}
