// `did(pattern)`. The library gives a function only its arguments, and an evaluation is synchronous.
import { firstOf, type History } from "../model/history.ts";

const UNKNOWN = new Error("the history is not known");

let current: { history?: History; doubted: boolean } = { doubted: false };

/** It fails where the history may be incomplete, so that the rule counts against the request however it is written. */
export function did(pattern: string): boolean {
  const { history } = current;
  if (history && firstOf(history, pattern)) return true;
  if (history && !history.doubt) return false;
  current.doubted = true;
  throw UNKNOWN;
}

/** Sets the history for the evaluation that follows. The result says afterwards whether that met a doubt. */
export function assume(history: History | undefined): { doubted: boolean } {
  current = { history, doubted: false };
  return current;
}
