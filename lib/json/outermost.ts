// Takes what is nested out of JSON that arrives in pieces, and leaves the outermost value's own members.

export interface JsonPlace {
  depth: number;
  quoted: boolean;
  escaped: boolean;
  /** It has met something that JSON lacks, such as a comment. A lenient parser may then count other brackets. */
  foreign: boolean;
}

export const startOfJson = (): JsonPlace => ({ depth: 0, quoted: false, escaped: false, foreign: false });

/** Moves `place` from inside a string to its end, or to the piece's, and gives the index after that. */
export function afterString(piece: string, start: number, place: Pick<JsonPlace, "quoted" | "escaped">): number {
  const from = place.escaped ? start + 1 : start;
  // It jumps from quote to quote, and counts the backslashes before each.
  for (let quote = from - 1; from <= piece.length; ) {
    quote = piece.indexOf('"', quote + 1);
    const end = quote < 0 ? piece.length : quote;
    let plain = end;
    while (plain > from && piece.charCodeAt(plain - 1) === 0x5c) plain--;
    const escaped = (end - plain) % 2 === 1;
    if (quote >= 0 && escaped) continue;
    place.quoted = quote < 0;
    place.escaped = escaped;
    return end + 1;
  }
  return piece.length;
}

const BETWEEN_STRINGS = new Uint8Array(128);
for (const character of " \t\r\n,:+-.0123456789Eaeflnrstu") BETWEEN_STRINGS[character.charCodeAt(0)] = 1;

/** Moves `place` past the piece. From the first thing that is not JSON on, nothing is taken out. */
export function outermost(piece: string, place: JsonPlace): string {
  let { depth, foreign } = place;
  let kept = "";
  let from = 0;
  for (let at = place.quoted ? afterString(piece, 0, place) : 0; at < piece.length && !foreign; ) {
    const code = piece.charCodeAt(at++);
    if (code === 0x22) at = afterString(piece, at, place);
    else if (code === 0x7b || code === 0x5b) {
      if (++depth === 2) kept += piece.slice(from, at);
    } else if (code === 0x7d || code === 0x5d) {
      if (depth-- === 2) from = at - 1;
    } else if (BETWEEN_STRINGS[code] !== 1) {
      foreign = true;
      if (depth > 1) from = at - 1;
    }
  }
  place.depth = depth;
  place.foreign = foreign;
  return foreign || depth < 2 ? kept + piece.slice(from) : kept;
}
