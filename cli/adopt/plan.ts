// Which old rows go to which namespace. Pure.
import type { Row } from "../../lib/store/database.ts";
import type { NamespaceList } from "../../lib/store/namespaces.ts";

export type Recorded = Pick<Row<"namespaces">, "uid" | "name" | "installation" | "missing_since">;

export interface Step {
  action: "adopt" | "discard" | "leave";
  /** The name of the namespace that gets the rows, or else of the one that had them. */
  namespace: string;
  from: string;
  to?: string;
  /** Why the rows are left. */
  reason?: string;
}

export interface Wish {
  /** None means all. */
  namespaces: string[];
  from?: string;
  discard?: string;
}

export function plan(records: Recorded[], listed: NamespaceList, { namespaces, from, discard }: Wish): Step[] {
  const uids = new Map([...listed.names].map(([uid, name]) => [name, uid]));
  const orphans = records.filter(({ uid }) => !listed.names.has(uid));
  const unknown = namespaces.find((name) => !uids.has(name));
  if (unknown !== undefined) throw new Error(`There is no namespace ${unknown} in this cluster. Create it first.`);
  if (from !== undefined && namespaces.length !== 1) throw new Error("--from needs exactly one namespace.");
  if (discard !== undefined && namespaces.length > 0) throw new Error("--discard takes a UID, and no namespace.");

  const chosen = from ?? discard;
  if (chosen !== undefined) {
    if (listed.names.has(chosen))
      throw new Error(`${chosen} is the namespace ${listed.names.get(chosen)}, which exists.`);
    const orphan = orphans.find(({ uid }) => uid === chosen);
    if (!orphan) throw new Error(`No rows wait under the UID ${chosen}. \`tidegate adopt\` lists those that do.`);
    const [namespace = orphan.name] = namespaces;
    return [{ action: from ? "adopt" : "discard", namespace, from: chosen, to: from && uids.get(namespace) }];
  }

  // A name alone counts only for a namespace that was in use when another installation's backup was made.
  const wasDeleted = (one: Recorded): boolean => one.installation === listed.installation || one.missing_since !== null;
  function obstacle(orphan: Recorded): string | undefined {
    if (wasDeleted(orphan)) return "it was deleted, so its name may be another tenant's now; use --from";
    if (!uids.has(orphan.name)) return "no namespace has its name; create one, or use --from";
    const rivals = orphans.filter((other) => other.name === orphan.name && !wasDeleted(other));
    return rivals.length > 1 ? "several had this name; choose with --from" : undefined;
  }
  return orphans
    .filter(({ name }) => namespaces.length === 0 || namespaces.includes(name))
    .map((orphan) => {
      const [reason, step] = [obstacle(orphan), { namespace: orphan.name, from: orphan.uid }];
      return reason ? { action: "leave", ...step, reason } : { action: "adopt", ...step, to: uids.get(orphan.name) };
    });
}
