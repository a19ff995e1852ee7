import type { FastifyInstance } from "fastify";
import { effectivePolicy } from "../../../lib/policy/effective/effective.ts";
import { openPolicySet, prepare } from "../../../lib/policy/match/policy-set.ts";
import { withPlatform } from "../../../lib/policy/match/selection.ts";
import type { ClusterConfig, NamespaceConfig, Tenant } from "../../../lib/policy/model/config.ts";
import { MAX_STEPS, within } from "../../../lib/step-budget.ts";
import { ApiError } from "../errors.ts";
import { route } from "../route.ts";
import { object, TEXT } from "../schema.ts";
import { APPROVERS, about, BOOLEAN, DECIDER_REF, listOf, POLICY, pageOf, STRING, shape } from "../shapes.ts";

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
const RULING = {
  id: STRING,
  default: POLICY,
  outcomes: about(OUTCOMES, "Each policy that a request may get, mildest first."),
  rules: listOf(RULE),
  defaulted: about(BOOLEAN, "Whether a request can be left to the default."),
};
const WIDER = shape({ ...RULING, target: shape(DECIDER_REF) }, { closed: STRING });
const PUSHES = shape({ ordinary: OUTCOMES, force: OUTCOMES, deletion: OUTCOMES });
const ACTION = shape(
  {
    ...RULING,
    dependsOn: about(listOf(STRING), "The parts of a request that decide among the outcomes."),
    wider: about(listOf(WIDER), "What targets with wider URLs can add."),
  },
  {
    description: STRING,
    pushes: about(PUSHES, "The outcomes of each kind of push, if they differ."),
    notConnected: about(OUTCOMES, "The outcomes of a request that goes out with no credential, if they differ."),
  },
);
const TARGET = shape(
  { ...DECIDER_REF, displayName: STRING, hosts: listOf(STRING), actions: listOf(ACTION) },
  { closed: STRING, users: listOf(STRING), podSelector: shape({}), trustToolChanges: BOOLEAN },
);

export function targetRoutes(app: FastifyInstance, configOf: ConfigOf, cluster: () => ClusterConfig): void {
  route<{ Querystring: { user?: string; tool?: string } }>(app, "GET", "/targets", {
    summary: "List the apps, MCP servers and ClusterActionPolicies, with the effective policy of each action",
    description:
      "`user` answers for that user's sandboxes. An MCP server's actions are the patterns of its rules, and `*`" +
      " for every other tool; `tool` gives that one tool in their place. A condition on the request counts as " +
      "one that can go either way, so `outcomes` can list a verdict that no request gets.",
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
