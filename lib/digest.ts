import { createHash, type Hash, type Hmac, timingSafeEqual } from "node:crypto";
import { setImmediate as nextTurn } from "node:timers/promises";

/** In hexadecimal. */
export const sha256 = (data: string | Uint8Array): string => createHash("sha256").update(data).digest("hex");

/** Digests have one length, so the comparison takes the same time whatever is presented. */
export function isSameSecret(presented: string, expected: string): boolean {
  return timingSafeEqual(Buffer.from(sha256(presented)), Buffer.from(sha256(expected)));
}

const HASHED_AT_ONCE = 512 * 1024;

/** Hashes in slices, so that other work goes on between them. */
export async function feed<T extends Hash | Hmac>(hash: T, data: Uint8Array): Promise<T> {
  for (let start = 0; start < data.length; start += HASHED_AT_ONCE) {
    if (start > 0) await nextTurn();
    hash.update(data.subarray(start, start + HASHED_AT_ONCE));
  }
  return hash;
}
