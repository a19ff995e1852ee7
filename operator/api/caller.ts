/** What a route needs, in RBAC's words. The API group is always tidegate.dev. */
export interface Permission {
  namespace: string;
  verb: "get" | "list" | "watch" | "create" | "update" | "patch" | "delete" | "stop" | "resume";
  /** Such as "approvals", or "approvals/decision" for a subresource. */
  resource: string;
}

export interface Caller {
  name: string;
  groups: string[];
  may(permission: Permission): Promise<boolean>;
  /** Set for someone who has signed in under their own name. A link's holder belongs to one namespace. */
  person?: { via: "oidc" | "link"; namespaceUid?: string };
}

/** What RBAC grants to a person from the identity provider. */
export type Rights = (person: Pick<Caller, "name" | "groups">, permission: Permission) => Promise<boolean>;

/** Resolves to undefined for a token that is not valid, and rejects when it cannot tell. */
export type Authenticate = (token: string) => Promise<Caller | undefined>;

/** Who answers for a caller's load. A tenant can make any number of service accounts and links, so those count as one. */
export function partyOf({ name, person }: Pick<Caller, "name" | "person">): string {
  if (person?.via === "link") return `links ${person.namespaceUid}`;
  const account = serviceAccountOf(name);
  return account ? `accounts ${account.namespace}` : `caller ${name}`;
}

export function serviceAccountOf(callerName: string): { namespace: string; name: string } | undefined {
  const [, namespace, name] = /^system:serviceaccount:([^:]+):([^:]+)$/.exec(callerName) ?? [];
  return namespace && name ? { namespace, name } : undefined;
}
