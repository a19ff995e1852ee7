// What a grant covers, for people. The scopes in its row say the same to the database.
import type { Cover } from "../store/tables/approvals.ts";
import type { Approval } from "./approval.ts";

/** What a grant that is made from this approval would cover. */
export function coversOf({ actions }: Pick<Approval, "actions">, anyResource: boolean): Cover[] {
  const named = new Map<string, string[]>();
  for (const { id, policy, resources = [] } of actions)
    if (policy === "ASK") named.set(id, [...(named.get(id) ?? []), ...resources]);
  return [...named].map(([action, resources]) => ({ action, resources: anyResource ? null : [...new Set(resources)] }));
}

/** Without a resource, there is nothing to widen. */
export function namesResource(approval: Pick<Approval, "actions">): boolean {
  return coversOf(approval, false).some(({ resources }) => resources?.length);
}

/** Such as "repos.delete on acme/shop". */
export function describeCover({ action, resources }: Cover): string {
  if (resources === null) return `${action} on any resource`;
  return resources.length > 0 ? `${action} on ${resources.join(", ")}` : action;
}

/** Whether a grant would send anything that waits, besides the one request on its card. */
export function releasesMore({ waiting, releases }: { waiting: number | null; releases: unknown[] }): boolean {
  return releases.length > 0 || (waiting ?? 1) > 1;
}
