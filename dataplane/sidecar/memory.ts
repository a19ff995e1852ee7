// There is one sidecar for each sandbox, so its memory counts for more than its speed.
import type { Socket } from "node:net";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

const COLLECT_EVERY_BYTES = 1024 * 1024;

/** Call it before the sidecar's modules load: V8's compilers and a growing young generation take some 10 MiB. */
export function stayLean(): void {
  setFlagsFromString("--no-turbofan --no-maglev --no-sparkplug --semi-space-growth-factor=1");
}

export type Sweep = (...sockets: Socket[]) => void;

/** Each read makes a new buffer, and V8 would let tens of megabytes of dead ones pile up. Give it sockets that flow. */
export function sweeper(): Sweep {
  setFlagsFromString("--expose-gc");
  const collect: (options: object) => void = runInNewContext("gc");
  let bytes = 0;
  function count({ length }: Buffer): void {
    bytes += length;
    if (bytes < COLLECT_EVERY_BYTES) return;
    bytes = 0;
    collect({ type: "minor" });
  }
  return (...sockets) => {
    for (const socket of sockets) socket.on("data", count);
  };
}
