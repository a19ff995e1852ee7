import { createHash, timingSafeEqual } from "node:crypto";

/** In hexadecimal. */
export const sha256 = (data: string | Uint8Array): string => createHash("sha256").update(data).digest("hex");

/** Digests have one length, so the comparison takes the same time whatever is presented. */
export function isSameSecret(presented: string, expected: string): boolean {
  return timingSafeEqual(Buffer.from(sha256(presented)), Buffer.from(sha256(expected)));
}
