import { randomBytes } from "node:crypto";
import { storable } from "../store/database.ts";

/** Above any name that Kubernetes or DNS allows, and small enough for three to share an index entry. */
export const MAX_TEXT = 320;

/** Text as these tables hold it. Some of it is the sandbox's own, and none may break a batch. */
export function auditText(text: string): string {
  return storable(text.slice(0, MAX_TEXT));
}

const hex = (number: number, digits: number): string => number.toString(16).padStart(digits, "0");

/** An id begins with its time, so ids order the rows, and a range of times is a range of ids. */
export function firstIdAt(time: Date): string {
  return hex(Math.max(time.getTime(), 0), 12).padEnd(32, "0");
}

/** One writer's ids, in order also within a millisecond. Made before the write, they make a batch safe to send again. */
export function idMaker(): (time: Date) => string {
  const writer = randomBytes(6).toString("hex");
  let count = 0;
  let last = { ms: -1, spelt: "" };
  return (time) => {
    if (time.getTime() !== last.ms) last = { ms: time.getTime(), spelt: hex(time.getTime(), 12) };
    return last.spelt + hex(count++ % 2 ** 30, 8) + writer;
  };
}
