import type { FastifyInstance } from "fastify";
import { effectivePolicy } from "../../../lib/policy/effective/effective.ts";
import { indexTargets, prepare } from "../../../lib/policy/match/policy-set.ts";
import type { NamespaceConfig, Tenant } from "../../../lib/policy/model/config.ts";
import { MAX_STEPS, within } from "../../../lib/step-budget.ts";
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
const OUTCOMES = listOf(POLICY);
const RULING = { id: STRING, default: POLICY, outcomes: OUTCOMES, rules: listOf(RULE), defaulted: BOOLEAN };
const WIDER = shape({ ...RULING, target: shape(TARGET_REF) }, { closed: STRING });
const PUSHES = shape({ ordinary: OUTCOMES, force: OUTCOMES, deletion: OUTCOMES });
const ACTION = shape(
  { ...RULING, dependsOn: listOf(STRING), wider: listOf(WIDER) },
  { description: STRING, pushes: PUSHES, notConnected: OUTCOMES },
);
const TARGET = shape(
  { ...TARGET_REF, displayName: STRING, hosts: listOf(STRING), actions: listOf(ACTION) },
  { closed: STRING, users: listOf(STRING), trustToolChanges: BOOLEAN },
);

export function targetRoutes(app: FastifyInstance, configOf: ConfigOf): void {
  route<{ Querystring: { user?: string; tool?: string } }>(app, "GET", "/targets", {
    summary: "List the apps and MCP servers, with the effective policy of each action",
    config: { permission: { verb: "list", resource: "targets" } },
    querystring: object({ user: TEXT, tool: TEXT }),
    response: { 200: pageOf(TARGET) },
    async handler({ tenant, query }) {
      const config = requireConfig(configOf, tenant);
      if (config.closed) throw new ApiError("unavailable", `The namespace ${tenant.name} is closed: ${config.closed}`);
      const claims = indexTargets(config.targets);
      const asked = { user: query.user || undefined, tools: query.tool ? [query.tool] : undefined };
      const items = within(MAX_STEPS, () => config.targets.map((any) => effectivePolicy(claims, prepare(any), asked)));
      if (items) return { items, next: null };
      throw new ApiError("unavailable", `The namespace ${tenant.name} has too many actions and rules to list.`);
    },
  });
}
