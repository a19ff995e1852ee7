// There is one sidecar for each sandbox, so its memory counts for more than its speed.
import type { Socket } from "node:net";
import { setFlagsFromString } from "node:v8";
import { collector } from "../body/spent-buffers.ts";

const COLLECT_EVERY_BYTES = 1024 * 1024;

/** Call it before the sidecar's modules load: V8's compilers and a growing young generation take some 10 MiB. */
export function stayLean(): void {
  setFlagsFromString("--no-turbofan --no-maglev --no-sparkplug --semi-space-growth-factor=1");
}

export type Sweep = (...sockets: Socket[]) => void;

/** Give it sockets that flow. */
export function sweeper(): Sweep {
  const count = collector(COLLECT_EVERY_BYTES);
  return (...sockets) => {
    for (const socket of sockets) socket.on("data", count);
  };
}
