// The ways in which an origin may write a secret back: raw, percent-encoded or JSON-escaped, in any mix.
import { LRUCache } from "lru-cache";

export interface Echo {
  /** A run of letters and digits has one spelling. Any other character has several. */
  pieces: Buffer[][];
  /** The longest such run, which every echo holds as it is. Empty if there is none. */
  core: { text: string; bytes: Buffer };
  /** For each byte, whether some spelling holds it. Letters and digits always count. */
  alphabet: Uint8Array;
  /** The length of the longest spelling. */
  span: number;
}

const hex = (code: number, digits: number): string => code.toString(16).padStart(digits, "0");

function spellingsOf(character: string): string[] {
  const percent = [...Buffer.from(character)].map((byte) => `%${hex(byte, 2)}`).join("");
  const unicode = character.split("").map((unit) => hex(unit.charCodeAt(0), 4));
  const inUrl = [percent, percent.toUpperCase(), ...(character === " " ? ["+"] : [])];
  const inJson = [
    JSON.stringify(character).slice(1, -1),
    unicode.map((unit) => `\\u${unit}`).join(""),
    unicode.map((unit) => `\\u${unit.toUpperCase()}`).join(""),
    ...(character === "/" ? ["\\/"] : []),
  ];
  return [
    character,
    ...inUrl,
    ...inJson,
    // A link inside a link, such as a redirect to a sign-in page.
    ...inUrl.map(encodeURIComponent),
    // JSON inside a string, as when an MCP tool quotes the error of the API behind it.
    ...inJson.map((spelling) => JSON.stringify(spelling).slice(1, -1)),
    ...(character === "/" ? ["\\\\\\/"] : []),
  ];
}

/** `Buffer.from` would keep a whole slab of Node's pool alive for a few bytes. */
const bytesOf = (text: string): Buffer => Buffer.alloc(Buffer.byteLength(text), text);

const spelt = new LRUCache<string, Buffer[]>({
  max: 256,
  memoMethod: (character) => [...new Set(spellingsOf(character))].map(bytesOf),
});

const ALPHANUMERIC = Uint8Array.from({ length: 256 }, (_, byte) =>
  Number(/[A-Za-z0-9]/.test(String.fromCharCode(byte))),
);

function makeEcho(value: string): Echo {
  const pieces = [...value.matchAll(/([A-Za-z0-9]+)|./gsu)].map(([text, run]) =>
    run ? [bytesOf(run)] : spelt.memo(text),
  );
  const alphabet = ALPHANUMERIC.slice();
  for (const spelling of new Set(pieces.flat())) for (const byte of spelling) alphabet[byte] = 1;
  const span = pieces.reduce((sum, all) => sum + Math.max(...all.map(({ length }) => length)), 0);
  const text = value.split(/[^A-Za-z0-9]+/).reduce((longest, run) => (run.length > longest.length ? run : longest));
  return { pieces, core: { text, bytes: bytesOf(text) }, alphabet, span };
}

/** Entries are purged, so that a secret that has been replaced does not stay in memory. */
const echoes = new LRUCache<string, Echo>({
  maxSize: 1024 * 1024,
  sizeCalculation: (_, value) => value.length + 64,
  ttl: 60_000,
  ttlAutopurge: true,
  memoMethod: makeEcho,
});

export const echoOf = (value: string): Echo => echoes.memo(value);

/** How many more bytes a search may compare. */
interface Budget {
  left: number;
}

/** Ordinary secrets take a few. One that overlaps itself, such as a-a-a-a, could take thousands. */
const COMPARISONS_PER_BYTE = 64;

/**
 * Compares the data at `start` with a secret. `end` is where the longest whole echo ends, and `open` says that the
 * data ran out while it could still be one.
 */
function matchAt({ pieces }: Echo, data: Buffer, start: number, budget?: Budget): { end?: number; open: boolean } {
  let positions = [start];
  let open = false;
  for (const spellings of pieces) {
    const next: number[] = [];
    for (const position of positions) {
      for (const spelling of spellings) {
        let same = 0;
        while (same < spelling.length && data[position + same] === spelling[same]) same++;
        if (budget) budget.left -= 1 + same + next.length;
        if (same < spelling.length) open ||= position + same >= data.length;
        else if (!next.includes(position + same)) next.push(position + same);
      }
    }
    if (next.length === 0 || (budget && budget.left < 0)) return { open };
    positions = next;
  }
  return { end: Math.max(...positions), open };
}

/** Where each whole echo starts and ends. Data that is too like the secret to search counts as one echo. */
export function findEchoes(echo: Echo, data: Buffer): { start: number; end: number }[] {
  const found: { start: number; end: number }[] = [];
  if (!data.includes(echo.core.bytes)) return found;
  const budget = { left: (data.length + 256) * COMPARISONS_PER_BYTE };
  for (const anchor of echo.pieces[0] ?? []) {
    for (let start = data.indexOf(anchor); start >= 0; start = data.indexOf(anchor, start + 1)) {
      const { end } = matchAt(echo, data, start, budget);
      if (budget.left < 0) return [{ start: 0, end: data.length }];
      if (end !== undefined) found.push({ start, end });
    }
  }
  return found;
}

/** How many bytes of a secret the timing of a stream may reveal. */
const TELLING_BYTES = 4;

/**
 * Where the tail begins that could be the start of an echo. If that depended on the whole secret, a sandbox that can
 * make an origin stream its guesses could read the secret a byte at a time from what is held back. So only the first
 * few bytes are compared, and the rest need only look as if they might belong to it.
 */
export function doubtfulFrom(echo: Echo, data: Buffer): number {
  let start = data.length;
  while (start > 0 && data.length - start < echo.span - 1 && echo.alphabet[data[start - 1] ?? 0]) start--;
  for (; start < data.length; start++) {
    if (!echo.pieces[0]?.some((anchor) => anchor[0] === data[start])) continue;
    const { open, end } = matchAt(echo, data.subarray(start, start + TELLING_BYTES), 0);
    if (open || end !== undefined) break;
  }
  return start;
}
