// Finds a secret in data, in any of its forms and spellings.
import { LRUCache } from "lru-cache";
import { type Form, formsOf } from "./forms.ts";
import { breakAt, continuesLine, LF, MAX_BREAK_BYTES, MIN_LINE, mayBreakAt, SPACE } from "./line-breaks.ts";
import { type Sieve, sieveFor } from "./sieve.ts";
import { bytesOf } from "./spellings.ts";

/** A form, ready to compare. */
interface Pattern {
  form: Form;
  /** The spellings of each character. */
  pieces: Buffer[][];
  /** For each byte, whether some spelling or line break holds it. Letters and digits always count. */
  alphabet: Uint8Array;
  /** The first characters, as far as each has one spelling. */
  lead: Buffer;
  /** The letter or digit with which an echo can begin. */
  initial?: number;
  /** The length of the longest echo. */
  span: number;
}

export interface Echo {
  forms: Form[];
  /** Finds the forms of which the data holds a core. */
  sieve: Sieve;
  patterns?: Pattern[];
}

export interface Place {
  start: number;
  end: number;
  form: Form;
}

/** In an alphabet, a byte with which an echo can begin. */
const FIRST = 2;

const ALPHANUMERIC = Uint8Array.from({ length: 256 }, (_, byte) =>
  Number(/[A-Za-z0-9]/.test(String.fromCharCode(byte))),
);

function patternOf(form: Form): Pattern {
  const pieces = form.spell();
  const alphabet = ALPHANUMERIC.slice();
  for (const spellings of new Set(pieces)) for (const bytes of spellings) for (const byte of bytes) alphabet[byte] = 1;
  for (const bytes of form.wrap?.breaks ?? []) for (const byte of bytes) if (byte !== LF) alphabet[byte] = 1;
  if (form.wrap?.indent) alphabet[SPACE] = 1;
  for (const [byte = 0] of pieces[0] ?? []) alphabet[byte] = FIRST;
  const longest = pieces.reduce((sum, all) => sum + Math.max(...all.map(({ length }) => length)), 0);
  const span = longest + Math.ceil(longest / MIN_LINE) * MAX_BREAK_BYTES;
  const initial = pieces[0]?.find(([byte = 0]) => ALPHANUMERIC[byte])?.[0];
  const varies = pieces.findIndex(({ length }) => length > 1);
  const lead = pieces.slice(0, varies < 0 ? undefined : varies).map(([bytes]) => bytes?.toString("latin1"));
  return { form, pieces, alphabet, initial, lead: bytesOf(lead.join(""), "latin1"), span };
}

function patternsOf(echo: Echo): Pattern[] {
  echo.patterns ??= echo.forms.map(patternOf);
  return echo.patterns;
}

/** Entries are purged, so that a secret that has been replaced does not stay in memory. */
const echoes = new LRUCache<string, Echo>({
  maxSize: 32 * 1024 * 1024,
  sizeCalculation: (_, value) => 16 * 1024 + 96 * value.length,
  ttl: 60_000,
  ttlResolution: 1000,
  ttlAutopurge: true,
  memoMethod: (value) => {
    const forms = formsOf(value);
    return { forms, sieve: sieveFor(forms.map(({ cores }) => cores)) };
  },
});

export const echoOf = (value: string): Echo => echoes.memo(value);

/** A sieve takes no more groups, so further secrets share them. */
const GROUPS = 31;

/** The key is a list of secrets in JSON. */
const jointSieves = new LRUCache<string, Sieve>({
  maxSize: 16 * 1024 * 1024,
  sizeCalculation: (_, list) => 16 * 1024 * JSON.parse(list).length + 6 * list.length,
  ttl: 60_000,
  ttlResolution: 1000,
  ttlAutopurge: true,
  memoMethod: (list) => {
    const groups = Array.from({ length: GROUPS }, (): Buffer[] => []);
    for (const [index, value] of (JSON.parse(list) as string[]).entries())
      groups[index % GROUPS]?.push(...echoOf(value).forms.flatMap(({ cores }) => cores));
    return sieveFor(groups);
  },
});

/** Gives those of many secrets that some data may hold, in one pass for all of them. */
export function narrowing<Any extends { value: string }>(secrets: Any[]): (data: Buffer) => Any[] {
  if (secrets.length <= 2) return () => secrets;
  const values = [...new Set(secrets.map(({ value }) => value))].sort();
  const list = JSON.stringify(values);
  return (data) => {
    const found = jointSieves.memo(list)(data);
    return found === 0 ? [] : secrets.filter(({ value }) => found & (1 << (values.indexOf(value) % GROUPS)));
  };
}

/** How much of the data around a byte decides whether it is part of an echo. */
export const reachOf = (echo: Echo): number => MIN_LINE + Math.max(...patternsOf(echo).map(({ span }) => span));

/** A bit for each form of which the data may hold an echo. */
function suspectsIn({ forms, sieve }: Echo, data: Buffer): number {
  const found = sieve(data);
  if (found === 0) return 0;
  return forms.reduce(
    (left, { confirms }, index) => (left & (1 << index) && confirms?.(data) === false ? left ^ (1 << index) : left),
    found,
  );
}

export const mayHold = (echo: Echo, data: Buffer): boolean => suspectsIn(echo, data) !== 0;

/** How many more bytes a search may compare. */
interface Budget {
  left: number;
}

/** Ordinary secrets take a few. One that overlaps itself, such as a-a-a-a, could take thousands. */
const COMPARISONS_PER_BYTE = 128;

/**
 * Compares the data at `start` with a secret. `end` is where the longest whole echo ends, and `open` says that the
 * data ran out while it could still be one.
 */
function matchAt(
  { pieces, form }: Pattern,
  data: Buffer,
  start: number,
  budget?: Budget,
  length = data.length,
): { end?: number; open: boolean } {
  let positions = [start];
  let open = false;
  for (const spellings of pieces) {
    const next: number[] = [];
    for (const position of positions) {
      const gap = position === start ? 0 : breakAt(form.wrap, data, position);
      if (gap > 0 && !positions.includes(position + gap)) positions.push(position + gap);
      for (const spelling of spellings) {
        let same = 0;
        const most = Math.min(spelling.length, length - position);
        while (same < most && data[position + same] === spelling[same]) same++;
        if (budget) budget.left -= 1 + same + next.length;
        if (same < spelling.length) open ||= position + same >= length;
        else if (!next.includes(position + same)) next.push(position + same);
      }
    }
    if (next.length === 0 || (budget && budget.left < 0)) return { open };
    positions = next;
  }
  return { end: Math.max(...positions), open };
}

function placesOf(pattern: Pattern, data: Buffer): Place[] {
  const { form, pieces, lead } = pattern;
  const unbroken = lead.length > 0 && !form.wrap?.breaks.some((bytes) => data.includes(bytes));
  const found: Place[] = [];
  const budget = { left: (data.length + 256) * COMPARISONS_PER_BYTE };
  for (const anchor of unbroken ? [lead] : (pieces[0] ?? [])) {
    for (let start = data.indexOf(anchor); start >= 0; start = data.indexOf(anchor, start + 1)) {
      const { end } = matchAt(pattern, data, start, budget);
      if (budget.left < 0) return [{ start: 0, end: data.length, form }];
      if (end !== undefined) found.push({ start, end, form });
    }
  }
  return found;
}

/** Where each whole echo starts and ends. Data that is too like the secret to search counts as one echo. */
export function findEchoes(echo: Echo, data: Buffer): Place[] {
  const suspects = suspectsIn(echo, data);
  if (suspects === 0) return [];
  return patternsOf(echo).flatMap((pattern, index) => (suspects & (1 << index) ? placesOf(pattern, data) : []));
}

/** How many bytes of a secret the timing of a stream may reveal. */
const TELLING_BYTES = 4;

function couldBegin(pattern: Pattern, data: Buffer, start: number): boolean {
  let end = start + 1;
  // So few bytes may end inside a line break, and what follows one is not compared.
  while (end < start + TELLING_BYTES && !mayBreakAt(pattern.form.wrap, data, end)) end++;
  const match = matchAt(pattern, data, start, undefined, Math.min(end, data.length));
  return match.open || match.end !== undefined;
}

/**
 * Where the tail begins that could be the start of an echo. If that depended on the whole secret, a sandbox that can
 * make an origin stream its guesses could read the secret a byte at a time from what is held back. So only the first
 * few bytes are compared, and the rest need only look as if they might belong to it. `before` is as for `wordBefore`.
 */
export function doubtfulFrom(echo: Echo, data: Buffer, before: number): number {
  let from = data.length;
  // Letters and digits are in every alphabet, so a tail of them is walked only once.
  let word = data.length;
  for (const pattern of patternsOf(echo)) {
    const { alphabet, initial, span, form } = pattern;
    const limit = Math.max(data.length - span + 1, 0);
    while (word > limit && ALPHANUMERIC[data[word - 1] as number]) word--;
    for (let at = Math.max(word, limit); initial !== undefined && at < from; at++) {
      at = data.indexOf(initial, at);
      if (at < 0) break;
      if (at < from && couldBegin(pattern, data, at)) from = at;
    }
    for (let at = word - 1; at >= limit; at--) {
      const role = alphabet[data[at] ?? 0];
      if (!role && !continuesLine(form.wrap, data, at, before)) break;
      if (role === FIRST && at < from && couldBegin(pattern, data, at)) from = at;
    }
  }
  return from;
}
