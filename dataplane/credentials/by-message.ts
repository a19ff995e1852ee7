// A peer in gRPC may wait for an answer to each message, so the end of one must never be held back.
import { type Header, valuesOf } from "../../lib/http/headers.ts";
import type { Filter } from "../body/filter.ts";

/** A byte of flags, and then the message's length. */
const PREFIX_BYTES = 5;

export const hasMessages = (headers: Header[]): boolean =>
  /^application\/(grpc(-web)?($|[+;])|connect\+)/i.test(valuesOf(headers, "content-type")[0] ?? "");

/** Ends a filter, and begins a new one, whenever a chunk ends with a message. No echo runs on into the next. */
export function byMessage(newFilter: () => Filter): Filter {
  let filter = newFilter();
  let prefix: number[] = [];
  let left = 0;
  return (chunk) => {
    if (!chunk) return filter();
    for (let at = 0; at < chunk.length; ) {
      const skipped = Math.min(left, chunk.length - at);
      at += skipped;
      left -= skipped;
      if (skipped === 0 && prefix.push(chunk[at++] ?? 0) === PREFIX_BYTES) {
        left = Buffer.from(prefix).readUInt32BE(1);
        prefix = [];
      }
    }
    const passed = filter(chunk);
    if (left > 0 || prefix.length > 0) return passed;
    const rest = filter();
    filter = newFilter();
    return rest.length === 0 ? passed : Buffer.concat([passed, rest]);
  };
}
