// Who is calling, and whether they may.
import type { FastifyRequest } from "fastify";
import type { Tenant } from "../../lib/policy/config.ts";
import type { Authenticate, Caller, Permission } from "./caller.ts";
import { ApiError } from "./errors.ts";

declare module "fastify" {
  interface FastifyContextConfig {
    /** Required on every route under a namespace. */
    permission?: Omit<Permission, "namespace">;
  }
  interface FastifyRequest {
    caller: Caller;
    tenant: Tenant;
  }
}

export interface Access {
  authenticate: Authenticate;
  /** The namespaces that are enabled now. */
  namespaces(): Tenant[];
}

export async function identify({ authenticate }: Access, request: FastifyRequest): Promise<Caller> {
  const [, token] = /^Bearer +(\S+)$/i.exec(request.headers.authorization ?? "") ?? [];
  if (!token) throw new ApiError("unauthenticated", "Send a token in the header Authorization: Bearer TOKEN.");
  const caller = await authenticate(token);
  if (!caller) throw new ApiError("unauthenticated", "The token is not valid.");
  return caller;
}

/** Checks the route's permission first, so that only those who hold it learn whether a namespace exists. */
export async function authorize(access: Access, request: FastifyRequest, caller: Caller): Promise<Tenant> {
  const { namespace } = request.params as { namespace: string };
  const { permission } = request.routeOptions.config;
  if (!permission) throw new Error(`The route ${request.routeOptions.url} names no permission.`);
  // To RBAC, an empty namespace means all of them.
  if (!namespace) throw new ApiError("not_found", "The path names no namespace.");
  if (!(await caller.may({ namespace, ...permission }))) {
    const { verb, resource } = permission;
    throw new ApiError("forbidden", `${caller.name} may not ${verb} ${resource} in the namespace ${namespace}.`);
  }
  const tenant = access.namespaces().find(({ name }) => name === namespace);
  if (!tenant) throw new ApiError("not_found", `The namespace ${namespace} does not exist or is not enabled.`);
  return tenant;
}
