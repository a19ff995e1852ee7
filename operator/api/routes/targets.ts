import type { FastifyInstance } from "fastify";
import type { NamespaceConfig, Tenant } from "../../../lib/policy/model/config.ts";
import { effectivePolicy } from "../../../lib/policy/rules/effective.ts";
import { ApiError } from "../errors.ts";
import { route } from "../route.ts";
import { object, TEXT } from "../schema.ts";
import { APPROVERS, BOOLEAN, listOf, POLICY, pageOf, STRING, shape, TARGET_REF } from "../shapes.ts";

/** A namespace's compiled configuration, if there is one yet. It holds credentials. */
export type ConfigOf = (tenant: Tenant) => NamespaceConfig | undefined;

export function requireConfig(configOf: ConfigOf, tenant: Tenant): NamespaceConfig {
  const config = configOf(tenant);
  if (!config) throw new ApiError("unavailable", `The namespace ${tenant.name} is not compiled yet. Try again.`);
  return config;
}

const RULE = shape(
  { label: STRING, action: STRING, policy: POLICY, audit: BOOLEAN },
  { when: STRING, approvers: APPROVERS, grantable: BOOLEAN, users: listOf(STRING), podSelector: shape({}) },
);
const ACTION = shape(
  { id: STRING, default: POLICY, outcomes: listOf(POLICY), rules: listOf(RULE) },
  { description: STRING },
);
const TARGET = shape(
  { ...TARGET_REF, displayName: STRING, hosts: listOf(STRING), actions: listOf(ACTION) },
  { closed: STRING, users: listOf(STRING) },
);

export function targetRoutes(app: FastifyInstance, configOf: ConfigOf): void {
  route<{ Querystring: { user?: string } }>(app, "GET", "/targets", {
    summary: "List the apps and MCP servers, with the effective policy of each action",
    config: { permission: { verb: "list", resource: "targets" } },
    querystring: object({ user: TEXT }),
    response: { 200: pageOf(TARGET) },
    async handler({ tenant, query }) {
      const config = requireConfig(configOf, tenant);
      if (config.closed) throw new ApiError("unavailable", `The namespace ${tenant.name} is closed: ${config.closed}`);
      return { items: config.targets.map((target) => effectivePolicy(target, query.user || undefined)), next: null };
    },
  });
}
