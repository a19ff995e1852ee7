// The encodings in which an origin may write a whole secret back: as text, in base64, in hex or in UTF-16.
import { breakAt, LINE_BREAK, MIN_LINE, SOFT_BREAK, type Wrap } from "./line-breaks.ts";
import { bytesOf, spellingsOf } from "./spellings.ts";

/** A shorter value turns up in bodies by chance. */
export const MIN_BODY_SECRET_BYTES = 8;

export interface Form {
  /** Every echo holds one of these as it is. An empty one says nothing. */
  cores: Buffer[];
  /** A second test for data that holds a core, which is cheaper than the search. */
  confirms?(data: Buffer): boolean;
  /** The spellings of each character. Only data that holds a core, or that streams, needs them. */
  spell(): Buffer[][];
  wrap?: Wrap;
  /** Asterisks in this encoding, to repeat over an echo so that what is around it still decodes. Absent for text. */
  filler?: string;
}

/** A line break may fall in one half of the longest run of letters and digits, and then not in the other. */
function coresOf(text: string): Buffer[] {
  const longest = text.split(/[^A-Za-z0-9]+/).reduce((best, run) => (run.length > best.length ? run : best));
  const run = longest.slice(-MIN_LINE);
  return [run.slice(0, run.length >> 1), run.slice(run.length >> 1)].map((half) => bytesOf(half));
}

/** Half of a short run is in any text. But an echo holds the whole run, unless a break has parted it. */
function textForm(value: string): Form {
  const cores = coresOf(value);
  const signs = [bytesOf(cores.join("")), ...SOFT_BREAK.breaks];
  const confirms = (data: Buffer): boolean => signs.some((sign) => data.includes(sign));
  return { cores, confirms, spell: () => [...value].map(spellingsOf), wrap: SOFT_BREAK };
}

/** In base64, the standard alphabet and the one for URLs differ in two characters. */
const EITHER: Record<string, string> = { "+": "+-", "/": "/_" };

function encoded(text: string, filler: string): Form {
  const spell = (): Buffer[][] => [...text].map((character) => spellingsOf(EITHER[character] ?? character));
  return { cores: coresOf(text), spell, wrap: LINE_BREAK, filler };
}

/** For each place in a group of three bytes, the characters that depend on nothing but the secret. */
function base64Forms(value: string): Form[] {
  return [0, 1, 2].map((offset) => {
    const bytes = Buffer.from("\0".repeat(offset) + value);
    const [start, end] = [Math.ceil((offset * 4) / 3), Math.floor((bytes.length * 4) / 3)];
    return encoded(bytes.toString("base64").slice(start, end), "KioqKioq".slice(start, start + 4));
  });
}

function hexForms(value: string): Form[] {
  const digits = Buffer.from(value).toString("hex");
  return [...new Set([digits, digits.toUpperCase()])].map((text) => encoded(text, "2a"));
}

/** Without its outer zero byte, a text in Latin-1's range is the same in both byte orders. */
function utf16Forms(value: string): Form[] {
  const little = Buffer.from(value, "utf16le");
  const orders = [little.toString("latin1").replace(/\0$/, ""), little.swap16().toString("latin1").replace(/^\0/, "")];
  return [...new Set(orders)].map((text) => {
    const bytes = bytesOf(text, "latin1");
    return { cores: [bytes], spell: () => [[bytes]], filler: "*\0" };
  });
}

export function formsOf(value: string): Form[] {
  const text = textForm(value);
  if (Buffer.byteLength(value) < MIN_BODY_SECRET_BYTES) return [text];
  // A page's cursor is often a URL or JSON in base64.
  const wrapped = new Set([value, encodeURIComponent(`${Buffer.from(value)}`), JSON.stringify(value).slice(1, -1)]);
  return [text, ...[...wrapped].flatMap(base64Forms), ...hexForms(value), ...utf16Forms(value)];
}

/** What takes the place of an echo, at the same length. An encoding's line breaks stay. */
export function maskOf({ filler, wrap }: Form, echo: Buffer): Buffer {
  if (filler === undefined) return Buffer.alloc(echo.length, "*");
  const mask = Buffer.from(echo);
  for (let at = 0, count = 0; at < echo.length; at++) {
    at += breakAt(wrap, echo, at);
    mask[at] = filler.charCodeAt(count++ % filler.length);
  }
  return mask;
}
