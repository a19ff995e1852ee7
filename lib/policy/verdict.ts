import type { Policy } from "../../crds/common.ts";
import type { McpBody } from "./classify-mcp.ts";
import type { Facts } from "./condition.ts";
import { STRICTNESS } from "./config.ts";
import { type Decision, decide } from "./decide.ts";
import type { OverrideSearch } from "./method-override.ts";
import type { GatedPolicy, Target } from "./rulebook.ts";
import { selects } from "./selector.ts";

/** Whose request it is. */
export interface Subject {
  user?: string;
  labels: Record<string, string>;
}

/** An action as a classifier finds it. */
export interface Deed {
  id: string;
  description?: string;
  /** What applies if no rule does. */
  fallback: Policy;
  facts: Facts;
}

export interface ActionVerdict extends Decision {
  id: string;
  description?: string;
}

export interface Verdict {
  kind: "verdict";
  target: Target;
  policy: Policy;
  /** Strictest first. Empty for MCP plumbing, and where the target is closed. */
  actions: ActionVerdict[];
  /** Why the target is DENY whatever the action. */
  closure?: { reason: string; why: string };
  /** What the verdict would be with the policies in Audit mode enforced, where one of them has a say. */
  audit?: ActionVerdict;
  /** Whether every reading of the request stays inside the target's URLs. */
  contained: boolean;
  /** The method and each override of it. */
  methods: string[];
  mcp?: McpBody;
  /** Set while the body has not been read but could change something. It is worth reading if it is small. */
  unread?: { overrides?: OverrideSearch };
}

export function policiesFor({ policies }: Target, { user, labels }: Subject): GatedPolicy[] {
  return policies.filter(
    ({ users, podSelector }) =>
      (!users || (user !== undefined && users.includes(user))) && selects(podSelector, labels),
  );
}

/** Decides each deed, and keeps one entry for an action: its strictest. */
export function decideAll(policies: GatedPolicy[], deeds: Deed[]): ActionVerdict[] {
  const verdicts = new Map<string, ActionVerdict>();
  for (const { id, description, fallback, facts } of deeds) {
    const next = { id, description, ...decide(policies, id, fallback, facts) };
    const known = verdicts.get(id);
    if (!known || STRICTNESS[next.policy] > STRICTNESS[known.policy]) verdicts.set(id, next);
    else if (next.policy === known.policy) known.rules = [...new Set([...known.rules, ...next.rules])];
  }
  return [...verdicts.values()].sort((one, other) => STRICTNESS[other.policy] - STRICTNESS[one.policy]);
}

export function weigh(policies: GatedPolicy[], deeds: Deed[]): Pick<Verdict, "policy" | "actions" | "audit"> {
  const enforced = policies.filter(({ audit }) => !audit);
  const actions = decideAll(enforced, deeds);
  const [trial] = enforced.length < policies.length ? decideAll(policies, deeds) : [];
  return {
    policy: actions[0]?.policy ?? "ALWAYS",
    actions,
    audit: trial?.rule === actions[0]?.rule ? undefined : trial,
  };
}
