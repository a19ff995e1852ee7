import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

/** About what a request leaves behind in the heap, for each of its reads. */
const GARBAGE_BYTES = 8 * 1024;

/**
 * Each read makes a new buffer. Left alone, V8 lets 64 MiB of dead ones pile up and then collects the whole heap, which
 * was nearly half the cost of a download. Give the result each chunk that is read: it collects the young generation.
 * That also keeps most of that generation untouched, which Node 24 would fill up to 128 MiB.
 */
export function collector(everyBytes: number): (chunk: { length: number }) => void {
  let collect: ((options: object) => void) | undefined;
  let bytes = 0;
  return ({ length }) => {
    bytes += Math.max(length, GARBAGE_BYTES);
    if (bytes < everyBytes) return;
    bytes = 0;
    if (!collect) setFlagsFromString("--expose-gc");
    collect ??= runInNewContext("gc");
    collect?.({ type: "minor" });
  };
}

/** The data plane's. There is one heap, so there is one count. */
export const noteRead = collector(4 * 1024 * 1024);
