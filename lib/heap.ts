// What a process that relays for long needs of V8.
import { executionAsyncResource } from "node:async_hooks";
import { setFlagsFromString } from "node:v8";

const kept: object[] = [];

/** Call it before the data plane's modules load. */
export function tuneHeap(): void {
  // On a large machine, V8 lets the old generation grow fourfold between collections.
  setFlagsFromString("--heap-growing-percent=60");
  // Once a full collection has found no tick alive, `process.nextTick` is ten times slower for good.
  process.nextTick(() => kept.push(executionAsyncResource()));
}
