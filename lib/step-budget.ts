// Counts the work of a judgement in steps of very roughly a tenth of a microsecond. Unlike a clock, the count is the
// same on every machine, so `explain` and the gate agree on what is too much.

/**
 * For one request, with all of its conditions.
 * @limit workers :: Steps for one request :: {MAX_STEPS} :: 400 `too_costly`
 * @limit workers :: A step is about one value read, one rule tried or one operation of a condition. An operation on a
 * list or a text costs by its size, and `matches` by the product of the text and the pattern.
 */
export const MAX_STEPS = 25_000_000;

const EXHAUSTED = new Error("the judgement has used up its steps");

/**
 * The work is synchronous, and reaches into libraries that could not pass a budget along. A field is changed in place,
 * where a variable would take a new number from the heap at each step.
 */
const meter = { left: Number.POSITIVE_INFINITY };

export const isMetered = (): boolean => meter.left !== Number.POSITIVE_INFINITY;

/** Throws once the steps are used up, and from then on at every call, in case something has caught that. */
export function spend(steps: number): void {
  meter.left -= steps;
  if (meter.left < 0) throw EXHAUSTED;
}

/** Undefined if the work takes more than so many steps. */
export function within<T>(steps: number, work: () => T): T | undefined {
  const outer = meter.left;
  meter.left = steps;
  try {
    const result = work();
    return meter.left < 0 ? undefined : result;
  } catch (error) {
    if (meter.left < 0) return undefined;
    throw error;
  } finally {
    meter.left = outer;
  }
}
