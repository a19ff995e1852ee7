// Who is calling, and whether they may.
import type { FastifyRequest } from "fastify";
import type { Decider } from "../../lib/approvals/deciders.ts";
import type { NamespaceConfig, Tenant } from "../../lib/policy/model/config.ts";
import { invites, namespacesKnowing } from "../../lib/sign-in/membership.ts";
import { type Identity, lookUp } from "../../lib/sign-in/sign-ins.ts";
import { type Site, sessionOf } from "./browser.ts";
import type { Authenticate, Caller, Permission, Rights } from "./caller.ts";
import { ApiError } from "./errors.ts";
import type { Sandboxes } from "./sandboxes.ts";
import { vouched } from "./vouched.ts";

declare module "fastify" {
  interface FastifyContextConfig {
    /** Required on every route under a namespace. */
    permission?: Omit<Permission, "namespace">;
    /**
     * A person of the namespace may use the route without the permission, for what is theirs. A `user` in the path is
     * then their own name; anything else, the handler must narrow by `request.only`.
     */
    personal?: true;
  }
  interface FastifyRequest {
    caller: Caller;
    tenant: Tenant;
    /** Set if the caller lacks the route's permission, and came in as a person. */
    only: Decider | undefined;
  }
}

export interface Access extends Site {
  authenticate: Authenticate;
  /** Without it, people have only what is theirs. */
  rights?: Rights;
  /** The namespaces that are enabled now. */
  namespaces(): Tenant[];
  configOf: (tenant: Tenant) => NamespaceConfig | undefined;
  sandboxes: Sandboxes;
}

const nothing = async (): Promise<boolean> => false;

export async function callerOf({ authenticate, rights }: Access, identity: Identity): Promise<Caller | undefined> {
  if (identity.via === "token") return authenticate(identity.token);
  const { via, name } = identity;
  // Whoever makes a link chooses its name. With that name's roles or groups, they could take anyone's rights.
  if (via === "link") return { name, groups: [], may: nothing, person: { via, namespaceUid: identity.namespaceUid } };
  const may = rights ? (permission: Permission) => rights(identity, permission) : nothing;
  return { name, groups: identity.groups, may, person: { via } };
}

export function bearerToken({ headers }: FastifyRequest): string | undefined {
  return /^Bearer +(\S+)$/i.exec(headers.authorization ?? "")?.[1];
}

/** The token or session that a request presents. It asks nobody whether that is valid. */
export function secretOf(site: Site, request: FastifyRequest): string {
  const secret = vouched.get(request.raw)?.key ?? bearerToken(request) ?? sessionOf(site, request);
  if (!secret) throw new ApiError("unauthenticated", "Send a token in the header Authorization: Bearer TOKEN.");
  return secret;
}

export async function identify(access: Access, request: FastifyRequest): Promise<Caller> {
  const named = await vouched.get(request.raw)?.caller();
  if (named) return named;
  const token = bearerToken(request);
  const identity: Identity | undefined = token
    ? { via: "token", token }
    : await lookUp(access.store, "session", secretOf(access, request));
  if (!identity) throw new ApiError("unauthenticated", "The session has ended. Sign in again.");
  const caller = await callerOf(access, identity);
  if (!caller) throw new ApiError("unauthenticated", "The token is not valid.");
  return caller;
}

/** Those of the tenants in which RBAC grants the caller something. To RBAC, an empty namespace means all of them. */
export async function whereMay(
  caller: Caller,
  right: Omit<Permission, "namespace">,
  tenants: Tenant[],
): Promise<Tenant[]> {
  if (tenants.length > 1 && (await caller.may({ namespace: "", ...right }))) return tenants;
  const granted = await Promise.all(tenants.map(({ name }) => caller.may({ namespace: name, ...right })));
  return tenants.filter((_, index) => granted[index]);
}

/** Those of the tenants in which the caller is a person with things of their own. */
export async function homesOf(
  { store, configOf, sandboxes }: Access,
  caller: Caller,
  tenants: Tenant[],
): Promise<Tenant[]> {
  const { person } = caller;
  if (person?.via !== "oidc") return tenants.filter(({ uid }) => uid === person?.namespaceUid);
  const uids = tenants.map(({ uid }) => uid);
  const known = await namespacesKnowing(store.db, uids, caller);
  for (const tenant of tenants.filter(({ uid }) => !known.has(uid))) {
    if (invites(tenant, configOf(tenant), caller.name) || (await sandboxes.worksFor(tenant.name, caller.name)))
      known.add(tenant.uid);
  }
  const others = tenants.filter(({ uid }) => !known.has(uid));
  const bound = await whereMay(caller, { verb: "get", resource: "console" }, others);
  return [...tenants.filter(({ uid }) => known.has(uid)), ...bound];
}

/** Only those who hold the route's permission, or belong to a namespace, learn whether it exists. */
export async function authorize(
  access: Access,
  request: FastifyRequest,
  caller: Caller,
): Promise<Pick<FastifyRequest, "tenant" | "only">> {
  const { namespace, user = caller.name } = request.params as { namespace: string; user?: string };
  const { permission, personal } = request.routeOptions.config;
  if (!permission) throw new Error(`The route ${request.routeOptions.url} names no permission.`);
  if (!namespace) throw new ApiError("not_found", "The path names no namespace.");
  const permitted = await caller.may({ namespace, ...permission });
  const named = access.namespaces().filter(({ name }) => name === namespace);
  if (permitted) {
    if (named[0]) return { tenant: named[0], only: undefined };
    throw new ApiError("not_found", `The namespace ${namespace} does not exist or is not enabled.`);
  }
  const [home] = personal && user === caller.name ? await homesOf(access, caller, named) : [];
  if (home) return { tenant: home, only: caller };
  const { verb, resource } = permission;
  throw new ApiError("forbidden", `${caller.name} may not ${verb} ${resource} in the namespace ${namespace}.`);
}
