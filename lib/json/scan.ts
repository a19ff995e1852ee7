// Checks JSON from a sandbox or an origin in one pass over its bytes, within limits that bound its time and memory.
// It builds nothing, since most of a large body is text that no condition reads.
import { spend } from "../step-budget.ts";

/**
 * @limit requests :: JSON, or the fields of a form :: {MAX_JSON_DEPTH} deep, {MAX_VALUES} values, {MAX_ESCAPES}
 * escapes :: A condition cannot be evaluated, and a card shows text. GraphQL and MCP get 400, and a list of tools is
 * withheld
 */
const MAX_JSON_DEPTH = 64;

/** A value in memory costs far more than the two bytes that it takes to send one. */
export const MAX_VALUES = 250_000;

/** An escape costs far more to read than a plain character. */
const MAX_ESCAPES = 2_000_000;

const SCANNED_PER_STEP = 256;

/** Why bytes cannot be read. Without `excess`, which names a limit, they are not JSON. */
export interface Flaw {
  excess?: string;
}

/**
 * Gets each object when it closes, so the outermost comes last. From `from` up to `to`, `places` has three numbers for
 * each member: where its key starts and ends, with the quotes, and where its value starts.
 */
export type OnObject = (places: number[], from: number, to: number) => void;

const codes = (characters: string): number[] => [...characters].map((character) => character.charCodeAt(0));

function setOf(members: number[]): Uint8Array {
  const set = new Uint8Array(256);
  for (const byte of members) set[byte] = 1;
  return set;
}

const PLAIN = setOf(codes('"\\'))
  .map((special) => 1 - special)
  .fill(0, 0, 0x20);
const SPACE = setOf(codes(" \t\r\n"));
const DIGIT = setOf(codes("0123456789"));
const HEX = setOf(codes("0123456789abcdefABCDEF"));
const ESCAPED = setOf(codes('"\\/bfnrt'));
const WORDS = ["true", "false", "null"].map(codes);

/** The place after the bytes of this set that begin at `at`. */
function after(set: Uint8Array, bytes: Uint8Array, start: number): number {
  let at = start;
  while (at < bytes.length && set[bytes[at] as number] === 1) at++;
  return at;
}

/** Skips four bytes at a time, up to a word with a quote, a backslash or a control character in it. */
function afterPlainWords(view: DataView, start: number): number {
  let at = start;
  for (const last = view.byteLength - 4; at <= last; at += 4) {
    const word = view.getInt32(at, true);
    // A byte that is too small for what is taken from it gains its top bit. The first xor puts the quote at 0x20.
    const borrowed = ((word ^ 0x02020202) - 0x21212121) | ((word ^ 0x5c5c5c5c) - 0x01010101);
    if (borrowed & ~word & 0x80808080) break;
  }
  return at;
}

/** Each method takes the place where a thing starts, and gives the place after it, or -1. */
class Scanner {
  excess?: string;
  #values = 0;
  #escapes = 0;
  readonly #bytes: Uint8Array;
  readonly #view: DataView;
  readonly #onObject?: OnObject;
  readonly #places: number[] = [];

  constructor(bytes: Uint8Array, onObject?: OnObject) {
    this.#bytes = bytes;
    this.#view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    this.#onObject = onObject;
  }

  /** `top` is how many of the places belong to objects that are still open. */
  value(at: number, depth: number, top: number): number {
    const bytes = this.#bytes;
    const first = bytes[at];
    if (first === 0x22) return this.#string(at);
    if (first === 0x7b || first === 0x5b) return this.#members(at, depth + 1, top);
    if (first === undefined || first < 0x61) return this.#number(at);
    const word = WORDS.find((any) => any[0] === first);
    return word?.every((byte, offset) => bytes[at + offset] === byte) ? at + word.length : -1;
  }

  #past(limit: string): number {
    this.excess = `its JSON ${limit}`;
    return -1;
  }

  #string(start: number): number {
    const bytes = this.#bytes;
    for (let at = start + 1; ; at += 2) {
      if (bytes[at] !== 0x5c) at = after(PLAIN, bytes, afterPlainWords(this.#view, at));
      if (bytes[at] !== 0x5c) return bytes[at] === 0x22 ? at + 1 : -1;
      if (++this.#escapes > MAX_ESCAPES) return this.#past(`has more than ${MAX_ESCAPES} escapes`);
      if (ESCAPED[bytes[at + 1] ?? 0] === 1) continue;
      if (bytes[at + 1] !== 0x75 || after(HEX, bytes, at + 2) < at + 6) return -1;
      at += 4;
    }
  }

  #digits(start: number): number {
    const end = after(DIGIT, this.#bytes, start);
    return end > start ? end : -1;
  }

  #number(start: number): number {
    const bytes = this.#bytes;
    let at = bytes[start] === 0x2d ? start + 1 : start;
    at = bytes[at] === 0x30 ? at + 1 : this.#digits(at);
    if (at >= 0 && bytes[at] === 0x2e) at = this.#digits(at + 1);
    if (at < 0 || (bytes[at] !== 0x65 && bytes[at] !== 0x45)) return at;
    return this.#digits(bytes[at + 1] === 0x2b || bytes[at + 1] === 0x2d ? at + 2 : at + 1);
  }

  /** Of an object or a list. */
  #members(start: number, depth: number, from: number): number {
    if (depth > MAX_JSON_DEPTH) return this.#past(`is nested more than ${MAX_JSON_DEPTH} deep`);
    const bytes = this.#bytes;
    const places = this.#places;
    const isObject = bytes[start] === 0x7b;
    const closing = isObject ? 0x7d : 0x5d;
    let top = from;
    let at = start;
    do {
      if (++this.#values > MAX_VALUES) return this.#past(`has more than ${MAX_VALUES} values`);
      spend(1);
      const isFirst = at === start;
      at = after(SPACE, bytes, at + 1);
      if (isFirst && bytes[at] === closing) break;
      if (isObject) {
        const end = bytes[at] === 0x22 ? this.#string(at) : -1;
        const colon = end < 0 ? end : after(SPACE, bytes, end);
        if (colon < 0 || bytes[colon] !== 0x3a) return -1;
        places[top++] = at;
        places[top++] = end;
        at = after(SPACE, bytes, colon + 1);
        places[top++] = at;
      }
      at = this.value(at, depth, top);
      if (at < 0) return at;
      at = after(SPACE, bytes, at);
    } while (bytes[at] === 0x2c);
    if (bytes[at] !== closing) return -1;
    if (isObject) this.#onObject?.(places, from, top);
    return at + 1;
  }
}

/** Undefined for what JSON.parse takes, within the limits. Whether the bytes are UTF-8 is left to the caller. */
export function scanJson(bytes: Uint8Array, onObject?: OnObject): Flaw | undefined {
  spend(bytes.length / SCANNED_PER_STEP);
  const scanner = new Scanner(bytes, onObject);
  const end = scanner.value(after(SPACE, bytes, 0), 0, 0);
  return end >= 0 && after(SPACE, bytes, end) === bytes.length ? undefined : { excess: scanner.excess };
}
