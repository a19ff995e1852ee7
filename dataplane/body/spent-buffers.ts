import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

/**
 * Each read makes a new buffer. Left alone, V8 lets 64 MiB of dead ones pile up and then collects the whole heap, which
 * was nearly half the cost of a download. Give the result each chunk that is read: it collects the young generation.
 */
export function collector(everyBytes: number): (chunk: Buffer) => void {
  let collect: ((options: object) => void) | undefined;
  let bytes = 0;
  return ({ length }) => {
    bytes += length;
    if (bytes < everyBytes) return;
    bytes = 0;
    if (!collect) setFlagsFromString("--expose-gc");
    collect ??= runInNewContext("gc");
    collect?.({ type: "minor" });
  };
}

/** The data plane's. There is one heap, so there is one count. */
export const noteRead = collector(4 * 1024 * 1024);
