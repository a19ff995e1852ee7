import { sha256 } from "../../lib/digest.ts";
import { memoize } from "../../lib/memoize.ts";
import type { NamespaceConfig, Tenant } from "../../lib/policy/model/config.ts";
import { type Access, homesOf, whereMay } from "./access.ts";
import type { Caller } from "./caller.ts";

/** They never leave the process, since a configuration holds credentials. */
const digest = memoize((config: NamespaceConfig): string => sha256(JSON.stringify(config)));

const digestOf = (config: NamespaceConfig | undefined): string => (config ? digest(config) : "");

/** Gives a function that tells which of some namespaces have changed since its last call, as far as the caller may know. */
export function watchConfigs(access: Access, caller: Caller): (uids: { uid: string }[]) => Promise<Tenant[]> {
  const look = (): Map<string, string> =>
    new Map(access.namespaces().map((tenant) => [tenant.uid, digestOf(access.configOf(tenant))]));
  let seen = look();
  return async (watched) => {
    const before = seen;
    seen = look();
    const changed = access
      .namespaces()
      .filter(({ uid }) => before.get(uid) !== seen.get(uid) && watched.some((any) => any.uid === uid));
    const listed = await whereMay(caller, { verb: "list", resource: "targets" }, changed);
    const others = changed.filter((tenant) => !listed.includes(tenant));
    return others.length > 0 ? [...listed, ...(await homesOf(access, caller, others))] : listed;
  };
}
