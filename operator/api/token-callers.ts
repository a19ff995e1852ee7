import { isSameSecret } from "../../lib/digest.ts";
import type { Authenticate, Caller } from "./caller.ts";

/** One token, whose holder is "admin" and has every permission. A rule's `approvers` still apply, by name or group. */
export function adminToken(token: string, groups: string[]): Authenticate {
  const admin: Caller = { name: "admin", groups, may: async () => true };
  return async (presented) => (isSameSecret(presented, token) ? admin : undefined);
}
