import { expireLapsed, inNamespace } from "../approvals/record-decision.ts";
import type { Store } from "../store/store.ts";
import { type Erased, eraseCredentials } from "./stored-credentials.ts";

/** Ends all that lets someone act as a user in a namespace. The history of what they did stays for its retention. */
export async function eraseUser(store: Store, namespaceUid: string, user: string): Promise<Erased> {
  // Their links and console sessions first, so that they cannot put a credential back.
  for (const table of ["sign_ins", "sessions", "grants"] as const) {
    await store.db.deleteFrom(table).where("namespace_uid", "=", namespaceUid).where("user_name", "=", user).execute();
  }
  await expireLapsed(store, inNamespace(namespaceUid));
  return eraseCredentials(store, { namespaceUid, user });
}
