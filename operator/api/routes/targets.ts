import type { FastifyInstance } from "fastify";
import { effectivePolicy } from "../../../lib/policy/effective/effective.ts";
import { openPolicySet, prepare } from "../../../lib/policy/match/policy-set.ts";
import { withPlatform } from "../../../lib/policy/match/selection.ts";
import type { ClusterConfig, NamespaceConfig, Tenant } from "../../../lib/policy/model/config.ts";
import { MAX_STEPS, within } from "../../../lib/step-budget.ts";
import { ApiError } from "../errors.ts";
import { route } from "../route.ts";
import { object, TEXT } from "../schema.ts";
import { APPROVERS, BOOLEAN, DECIDER_REF, listOf, POLICY, pageOf, STRING, shape } from "../shapes.ts";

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
const WIDER = shape({ ...RULING, target: shape(DECIDER_REF) }, { closed: STRING });
const PUSHES = shape({ ordinary: OUTCOMES, force: OUTCOMES, deletion: OUTCOMES });
const ACTION = shape(
  { ...RULING, dependsOn: listOf(STRING), wider: listOf(WIDER) },
  { description: STRING, pushes: PUSHES, notConnected: OUTCOMES },
);
const TARGET = shape(
  { ...DECIDER_REF, displayName: STRING, hosts: listOf(STRING), actions: listOf(ACTION) },
  { closed: STRING, users: listOf(STRING), podSelector: shape({}), trustToolChanges: BOOLEAN },
);

export function targetRoutes(app: FastifyInstance, configOf: ConfigOf, cluster: () => ClusterConfig): void {
  route<{ Querystring: { user?: string; tool?: string } }>(app, "GET", "/targets", {
    summary: "List the apps, MCP servers and ClusterActionPolicies, with the effective policy of each action",
    config: { permission: { verb: "list", resource: "targets" } },
    querystring: object({ user: TEXT, tool: TEXT }),
    response: { 200: pageOf(TARGET) },
    async handler({ tenant, query }) {
      const claims = withPlatform(openPolicySet(requireConfig(configOf, tenant)), cluster());
      const { config } = claims;
      if (config.closed) throw new ApiError("unavailable", `The namespace ${tenant.name} is closed: ${config.closed}`);
      const asked = { user: query.user || undefined, tools: query.tool ? [query.tool] : undefined };
      const items = within(MAX_STEPS, () => config.targets.map((any) => effectivePolicy(claims, prepare(any), asked)));
      if (items) return { items, next: null };
      throw new ApiError("unavailable", `The namespace ${tenant.name} has too many actions and rules to list.`);
    },
  });
}
