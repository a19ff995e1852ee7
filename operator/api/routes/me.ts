// The caller, and where they have a say.
import type { FastifyInstance } from "fastify";
import { type Access, homesOf } from "../access.ts";
import type { Caller } from "../caller.ts";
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
] as const;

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

async function namespacesOf(access: Access, caller: Caller): Promise<string[]> {
  const tenants = access.namespaces();
  const homes = await homesOf(access, caller, tenants);
  const visible = await Promise.all(
    tenants.map(
      (one) => homes.includes(one) || caller.may({ namespace: one.name, verb: "list", resource: "approvals" }),
    ),
  );
  return tenants.flatMap(({ name }, index) => (visible[index] ? name : [])).sort();
}

export function meRoutes(app: FastifyInstance, access: Access): void {
  app.get(
    "/namespaces",
    {
      schema: {
        summary: "List the namespaces in which the caller may list approvals",
        querystring: object({}),
        response: { 200: pageOf(shape({ name: STRING })) },
      },
    },
    async ({ caller }) => ({ items: (await namespacesOf(access, caller)).map((name) => ({ name })), next: null }),
  );

  app.get(
    "/me",
    {
      schema: { summary: "Say who the caller is, and what RBAC grants them in each namespace", response: { 200: ME } },
    },
    async ({ caller }): Promise<Me> => {
      const namespaces = (await namespacesOf(access, caller)).map(async (namespace) => {
        const held = await Promise.all(
          PERMISSIONS.map(([verb, resource]) => caller.may({ namespace, verb, resource })),
        );
        return { name: namespace, permissions: PERMISSIONS.filter((_, index) => held[index]).map((p) => p.join(" ")) };
      });
      const { name, groups, person } = caller;
      return { name, groups, via: person?.via ?? "token", namespaces: await Promise.all(namespaces) };
    },
  );
}
