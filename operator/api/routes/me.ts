// The caller, and where they have a say.

import type { FastifyInstance } from "fastify";
import type { Tenant } from "../../../lib/policy/model/config.ts";
import { type Access, homesOf, whereMay } from "../access.ts";
import type { Caller } from "../caller.ts";
import { route } from "../route.ts";
import { object } from "../schema.ts";
import { listOf, pageOf, STRING, shape } from "../shapes.ts";

/** The permissions that decide what a client offers. */
const PERMISSIONS = [
  ["list", "approvals"],
  ["watch", "approvals"],
  ["create", "approvals/decision"],
  ["create", "approvals/session-grant"],
  ["list", "grants"],
  ["delete", "grants"],
  ["list", "audit"],
  ["list", "targets"],
  ["list", "stops"],
  ["stop", "sandboxes"],
  ["resume", "sandboxes"],
] as const;

type Spelt<Pair> = Pair extends readonly [infer Verb extends string, infer Resource extends string]
  ? `${Verb} ${Resource}`
  : never;

export type Right = Spelt<(typeof PERMISSIONS)[number]>;

/** Whoever has one of these in a namespace has business there. */
const WAYS_IN: Right[] = ["list approvals", "list audit", "list stops"];

export interface Me {
  name: string;
  groups: string[];
  via: "oidc" | "link" | "token";
  /** Each permission is a verb and a resource, such as "list audit". */
  namespaces: { name: string; permissions: string[] }[];
}

const ME = shape({
  name: STRING,
  groups: listOf(STRING),
  via: { enum: ["oidc", "link", "token"] },
  namespaces: listOf(shape({ name: STRING, permissions: listOf(STRING) })),
});

/** A person may list what is their own without any right. */
async function namespacesOf(access: Access, caller: Caller, rights: Right[]): Promise<Tenant[]> {
  const tenants = access.namespaces();
  const personal = rights.some((right) => WAYS_IN.includes(right));
  const visible = new Set(personal ? await homesOf(access, caller, tenants) : []);
  for (const [verb, resource] of PERMISSIONS.filter((pair) => rights.includes(pair.join(" ") as Right))) {
    const others = tenants.filter((tenant) => !visible.has(tenant));
    for (const tenant of await whereMay(caller, { verb, resource }, others)) visible.add(tenant);
  }
  return [...visible].sort((one, other) => (one.name < other.name ? -1 : 1));
}

export function meRoutes(app: FastifyInstance, access: Access): void {
  route<{ Querystring: { may?: Right } }>(app, "GET", "/namespaces", {
    summary: "List the namespaces in which the caller has a right: by default, to list approvals",
    querystring: object({ may: { enum: PERMISSIONS.map((pair) => pair.join(" ")) } }),
    response: { 200: pageOf(shape({ name: STRING })) },
    handler: async ({ caller, query: { may = "list approvals" } }) => ({
      items: (await namespacesOf(access, caller, [may])).map(({ name }) => ({ name })),
      next: null,
    }),
  });

  route(app, "GET", "/me", {
    summary: "Say who the caller is, and what RBAC grants them in each namespace",
    response: { 200: ME },
    async handler({ caller }): Promise<Me> {
      const tenants = await namespacesOf(access, caller, WAYS_IN);
      const granted = await Promise.all(
        PERMISSIONS.map(async ([verb, resource]) => new Set(await whereMay(caller, { verb, resource }, tenants))),
      );
      const namespaces = tenants.map((tenant) => ({
        name: tenant.name,
        permissions: PERMISSIONS.flatMap((permission, index) =>
          granted[index]?.has(tenant) ? permission.join(" ") : [],
        ),
      }));
      const { name, groups, person } = caller;
      return { name, groups, via: person?.via ?? "token", namespaces };
    },
  });
}
