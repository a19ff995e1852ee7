// Takes what is nested out of JSON that arrives in pieces, and leaves the outermost value's own members.

export interface JsonPlace {
  depth: number;
  quoted: boolean;
  escaped: boolean;
  /** It has met something that JSON lacks, such as a comment. A lenient parser may then count other brackets. */
  foreign: boolean;
}

export const startOfJson = (): JsonPlace => ({ depth: 0, quoted: false, escaped: false, foreign: false });

const PLAIN = /[^"\\]+/y;
const BETWEEN_STRINGS = new Set(" \t\r\n,:+-.0123456789Eaeflnrstu");

/** Moves `place` past the piece. From the first thing that is not JSON on, nothing is taken out. */
export function outermost(piece: string, place: JsonPlace): string {
  let { depth, quoted, escaped, foreign } = place;
  let kept = "";
  let from = 0;
  for (let at = 0; at < piece.length && !foreign; at++) {
    const character = piece[at] as string;
    if (escaped) escaped = false;
    else if (character === '"') quoted = !quoted;
    else if (quoted) {
      escaped = character === "\\";
      PLAIN.lastIndex = at + 1;
      if (!escaped && PLAIN.test(piece)) at = PLAIN.lastIndex - 1;
    } else if (character === "{" || character === "[") {
      if (++depth === 2) kept += piece.slice(from, at + 1);
    } else if (character === "}" || character === "]") {
      if (depth-- === 2) from = at;
    } else if (!BETWEEN_STRINGS.has(character)) {
      foreign = true;
      if (depth > 1) from = at;
    }
  }
  Object.assign(place, { depth, quoted, escaped, foreign });
  return foreign || depth < 2 ? kept + piece.slice(from) : kept;
}
