/** What a route needs, in RBAC's words. The API group is always tidegate.dev. */
export interface Permission {
  namespace: string;
  verb: "get" | "list" | "watch" | "create" | "update" | "patch" | "delete";
  /** Such as "approvals", or "approvals/decision" for a subresource. */
  resource: string;
}

export interface Caller {
  name: string;
  groups: string[];
  may(permission: Permission): Promise<boolean>;
}

/** Resolves to undefined for a token that is not valid, and rejects when it cannot tell. */
export type Authenticate = (token: string) => Promise<Caller | undefined>;
