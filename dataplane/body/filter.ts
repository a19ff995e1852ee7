import { Transform } from "node:stream";

/** Takes each chunk of a body, and then none for its end. Gives what may pass, and holds back a tail at most. */
export type Filter = (chunk?: Buffer) => Buffer;

export const NOTHING: Buffer = Buffer.alloc(0);

export const joined = (first: Buffer, second: Buffer): Buffer =>
  first.length === 0 ? second : Buffer.concat([first, second]);

export function inSeries([start = (chunk = NOTHING): Buffer => chunk, ...filters]: Filter[]): Filter {
  return filters.reduce(
    (first, second) => (chunk) => (chunk ? second(first(chunk)) : joined(second(first()), second())),
    start,
  );
}

export function filtering(filter: Filter): Transform {
  const some = (bytes: Buffer): Buffer | undefined => (bytes.length > 0 ? bytes : undefined);
  return new Transform({
    transform: (chunk: Buffer, _, done) => done(null, some(filter(chunk))),
    flush: (done) => done(null, some(filter())),
  });
}

/** Runs a filter, and notes whether what comes out is what went in. */
export class FilterCheck {
  /** How many bytes went in, and how many of them have come out. */
  seen = 0;
  cleared = 0;
  changed = false;
  #awaited = NOTHING;
  readonly #filter: Filter;

  constructor(filter: Filter) {
    this.#filter = filter;
  }

  pass(chunk?: Buffer): Buffer {
    const passed = this.#filter(chunk);
    if (this.changed) return passed;
    const awaited = chunk ? joined(this.#awaited, chunk) : this.#awaited;
    this.changed = !passed.equals(chunk ? awaited.subarray(0, passed.length) : awaited);
    this.#awaited = awaited.subarray(passed.length);
    this.seen += chunk?.length ?? 0;
    this.cleared += passed.length;
    return passed;
  }
}
