import { createHash, timingSafeEqual } from "node:crypto";
import type { Authenticate, Caller } from "./caller.ts";

/** One token, whose holder is "admin" and has every permission. A rule's `approvers` still apply, by name or group. */
export function adminToken(token: string, groups: string[]): Authenticate {
  const admin: Caller = { name: "admin", groups, may: async () => true };
  // Digests have one length, so the comparison takes the same time for any token.
  const digest = (text: string): Buffer => createHash("sha256").update(text).digest();
  const expected = digest(token);
  return async (presented) => (timingSafeEqual(digest(presented), expected) ? admin : undefined);
}
