// What the policies make of each of a target's actions, before any request is known.
import type { Policy } from "../../../crds/common.ts";
import type { Rule, TargetRef } from "../../../crds/gated-action-policy.ts";
import { actionsOf } from "../match/catalog.ts";
import { type PolicyConfig, STRICTNESS, type TargetConfig } from "../model/config.ts";
import { globMatches } from "../model/glob.ts";
import { UNSPECIFIED } from "./weigh.ts";

export interface EffectiveTarget extends TargetRef {
  displayName: string;
  hosts: string[];
  /** Why every action is DENY. */
  closed?: string;
  users?: string[];
  actions: EffectiveAction[];
}

export interface EffectiveAction {
  /** For an MCP server, whose tools the gate does not know, a rule's pattern. */
  id: string;
  description?: string;
  default: Policy;
  /** What a request may get, mildest first. Where there are several, the request or its sandbox decides. */
  outcomes: Policy[];
  /** The rules that can decide it. */
  rules: (Rule & Pick<PolicyConfig, "users" | "podSelector" | "audit"> & { label: string })[];
}

type Kind = Pick<EffectiveAction, "id" | "description" | "default">;

function kindsOf(target: TargetConfig): Kind[] {
  if (target.kind === "MCPServer") {
    const patterns = new Set(target.policies.flatMap(({ rules }) => rules.map(({ action }) => action)));
    patterns.delete("*");
    const others: Kind = { id: "*", description: "Any other tool", default: "ASK" };
    return [...[...patterns].map((id): Kind => ({ id, default: "ASK" })), others];
  }
  const actions = actionsOf(target).map(({ id, description, default: fallback }) => ({
    id,
    description,
    default: fallback,
  }));
  return [...actions, { id: UNSPECIFIED, description: "Any other request", default: "ASK" }];
}

const ABSTAINS = -1;

function resolve({ id, ...kind }: Kind, policies: PolicyConfig[], user: string | undefined): EffectiveAction {
  const rules: EffectiveAction["rules"] = [];
  let levels = [ABSTAINS];
  for (const { name, users, podSelector, audit, rules: written } of policies) {
    const matching = written.flatMap((rule, index) =>
      globMatches(rule.action, id) ? [{ ...rule, label: `${name}#${index + 1}`, users, podSelector, audit }] : [],
    );
    const last = matching.findIndex(({ when }) => when === undefined);
    const reached = last < 0 ? matching : matching.slice(0, last + 1);
    rules.push(...reached);
    if (audit) continue;
    const mayAbstain = last < 0 || (users && user === undefined) || Object.keys(podSelector ?? {}).length > 0;
    const own = [...reached.map(({ policy }) => STRICTNESS[policy]), ...(mayAbstain ? [ABSTAINS] : [])];
    levels = [...new Set(levels.flatMap((level) => own.map((other) => Math.max(level, other))))];
  }
  const possible = (policy: Policy): boolean =>
    levels.includes(STRICTNESS[policy]) || (policy === kind.default && levels.includes(ABSTAINS));
  return { id, ...kind, outcomes: (["ALWAYS", "ASK", "DENY"] as const).filter(possible), rules };
}

/** For one user's sandboxes, or for any. It holds nothing of the target's credential. */
export function effectivePolicy(target: TargetConfig, user?: string): EffectiveTarget {
  const { kind, name, displayName, users } = target;
  const includes = (listed?: string[]): boolean => user === undefined || !listed || listed.includes(user);
  const closed = target.closed ?? (includes(users) ? undefined : `it is not open to ${user}`);
  const policies = target.policies.filter((policy) => includes(policy.users));
  const actions = kindsOf(target).map((action) => resolve(action, policies, user));
  return {
    ...{ kind, name, displayName, users, closed },
    hosts: [...new Set(target.urls.map(({ host }) => host))],
    actions: closed ? actions.map((action) => ({ ...action, outcomes: ["DENY"] })) : actions,
  };
}
