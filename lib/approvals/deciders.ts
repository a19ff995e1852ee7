// Who may decide an approval. The API, the database and the console all ask in these terms.
import type { Approvers } from "../../crds/gated-action-policy.ts";
import type { Approval } from "./approval.ts";

export interface Decider {
  name: string;
  groups: string[];
  /** A link is made by the namespace, for any name that it likes. */
  via?: "oidc" | "link" | "token";
}

type Asked = Pick<Approval, "user" | "actions">;

/** What a decider must satisfy, all of it. Only a namespace's approver may stand in for the sandbox's user. */
export function requirements({ user, actions }: Asked, isNamespaceApprover: boolean): Approvers[] {
  const unnamed = isNamespaceApprover ? [] : [{ users: user === null ? [] : [user] }];
  return actions
    .filter(({ policy }) => policy === "ASK")
    .flatMap(({ approvers }) => (approvers.length > 0 ? approvers : unnamed));
}

export function principals({ users = [], groups = [] }: Approvers): string[] {
  return [...users.map((user) => `user:${user}`), ...groups.map((group) => `group:${group}`)];
}

export function principalsOf({ name, groups }: Decider): string[] {
  return principals({ users: [name], groups });
}

export function firstUnmet(asked: Asked, decider: Decider, isNamespaceApprover: boolean): Approvers | undefined {
  const ofPlatform =
    decider.via === "link" && asked.actions.find((any) => any.policy === "ASK" && any.platformApprovers);
  if (ofPlatform) return ofPlatform.approvers[0];
  const held = new Set(principalsOf(decider));
  return requirements(asked, isNamespaceApprover).find((any) => !principals(any).some((one) => held.has(one)));
}

export function describeApprovers({ users = [], groups = [] }: Approvers): string {
  return [...users, ...groups.map((group) => `the group ${group}`)].join(" or ");
}

/** To accept a change for the whole namespace, it is not enough to be the sandbox's user. Ask `firstUnmet` too. */
export function mayAccept({ actions }: Asked, isNamespaceApprover: boolean): boolean {
  return (
    isNamespaceApprover || actions.every(({ change, approvers }) => !change || change.personal || approvers.length > 0)
  );
}
