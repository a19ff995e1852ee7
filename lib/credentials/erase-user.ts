import { expireLapsed, inNamespace } from "../approvals/record-decision.ts";
import { eraseSignIns } from "../sign-in/sign-ins.ts";
import type { Store } from "../store/store.ts";
import { type Erased, eraseCredentials } from "./stored-credentials.ts";

/** Ends all that lets someone act as a user in a namespace. The history of what they did stays for its retention. */
export async function eraseUser(store: Store, namespaceUid: string, user: string): Promise<Erased> {
  // First, so that they cannot put a credential back.
  await eraseSignIns(store.db, namespaceUid, user);
  for (const table of ["sessions", "grants"] as const) {
    await store.db.deleteFrom(table).where("namespace_uid", "=", namespaceUid).where("user_name", "=", user).execute();
  }
  await expireLapsed(store, inNamespace(namespaceUid));
  return eraseCredentials(store, { namespaceUid, user });
}
