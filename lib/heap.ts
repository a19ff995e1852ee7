// What a process that relays for long needs of V8.
import { executionAsyncResource } from "node:async_hooks";
import { setFlagsFromString } from "node:v8";

const kept: object[] = [];

const FLAGS = [
  // On a large machine, V8 lets the old generation grow fourfold between collections.
  "--heap-growing-percent=100",
  // The requests in flight at a collection are no sign that their kind lives long.
  "--no-allocation-site-pretenuring",
  // A collection between two requests finds no object of their shapes, and would drop the code that is compiled for them.
  "--retain-maps-for-n-gc=100",
];

/** Call it before the data plane's modules load. */
export function tuneHeap(): void {
  setFlagsFromString(FLAGS.join(" "));
  // Once a full collection has found no tick alive, `process.nextTick` is ten times slower for good.
  process.nextTick(() => kept.push(executionAsyncResource()));
}
