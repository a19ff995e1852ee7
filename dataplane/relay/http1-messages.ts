// Node's HTTP/1.1 writer turns header bytes above 127 into UTF-8 in a few places. These steer around them.
import type { OutgoingMessage } from "node:http";
import { type Header, isNamed } from "../../lib/http/headers.ts";

export const hasHighBytes = ([, value]: Header): boolean => /[\x80-\xff]/.test(value);

/** Node's flat form. A Content-Disposition is mangled only if it follows Content-Length, so such a one goes first. */
export function toHttp1(headers: Header[]): string[] {
  const fragile = headers.filter((header) => isNamed(header, "content-disposition") && hasHighBytes(header));
  const flat: string[] = [];
  for (const header of fragile.length === 0 ? headers : new Set([...fragile, ...headers])) flat.push(...header);
  return flat;
}

/** As `flushHeaders`, which is one of those places. */
export function flushHead(message: OutgoingMessage): void {
  message.write(Buffer.alloc(0));
}
