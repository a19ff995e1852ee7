// What policies say about an MCP server's tools. Some servers look a tool up without case, so both readings count.

import { foldKey } from "../../../json/parse.ts";
import { memoize } from "../../../memoize.ts";
import { spend } from "../../../step-budget.ts";
import { evaluate, type Variables } from "../../cel/evaluate.ts";
import type { GatedPolicy, GatedRule, Target } from "../../match/policy-set.ts";
import { STRICTNESS } from "../../model/config.ts";
import { globMatches } from "../../model/glob.ts";
import { addRated } from "../../rules/rate-limit.ts";
import {
  type ActionVerdict,
  type ClassifiedAction,
  policiesFor,
  type Subject,
  strictestFirst,
  weigh,
} from "../../rules/weigh.ts";
import { isToolName } from "./messages.ts";

/** The policy itself, if its rules have no case to lose. */
export const withoutCase = memoize((policy: GatedPolicy): GatedPolicy => {
  const fold = (rule: GatedRule): GatedRule => ({
    ...rule,
    written: { ...rule.written, action: foldKey(rule.written.action) },
  });
  const plain = policy.rules.every(({ written }) => foldKey(written.action) === written.action);
  return plain ? policy : { ...policy, rules: policy.rules.map(fold) };
});

export function weighCalls(policies: GatedPolicy[], calls: ClassifiedAction[]): ReturnType<typeof weigh> {
  const exact = weigh(policies, calls);
  if (calls.every(({ id }) => foldKey(id) === id) && policies.every((any) => withoutCase(any) === any)) return exact;
  const loose = weigh(
    policies.map(withoutCase),
    calls.map((call) => ({ ...call, id: foldKey(call.id) })),
  );
  const known = new Set(exact.actions.flatMap(({ rules }) => rules.map(({ label }) => label)));
  const adds = ({ policy, rules }: ActionVerdict): boolean =>
    STRICTNESS[policy] > STRICTNESS[exact.policy] ||
    (policy !== "ALWAYS" && rules.some(({ label }) => !known.has(label)));
  const actions = strictestFirst([...exact.actions, ...loose.actions.filter(adds)]);
  let { rated } = exact;
  for (const [label, units] of loose.rated ?? []) rated = addRated(rated, label, units);
  return { ...exact, policy: actions[0]?.policy ?? "ALWAYS", actions, rated };
}

/** Whether a policy denies a tool whatever its arguments. */
function deniesOutright({ rules }: GatedPolicy, tool: string, variables: Variables): boolean {
  spend(rules.length);
  for (const { written, condition } of rules) {
    if (!globMatches(written.action, tool)) continue;
    const open = condition?.variables.has("args") || condition?.variables.has("query");
    const truth = open ? "unknown" : condition ? evaluate(condition, variables) : true;
    if (truth === false) continue;
    if (truth === true || written.policy !== "DENY") return written.policy === "DENY";
  }
  return false;
}

/** Tells which tools belong in a subject's tools/list: those of which some call might pass. */
export function offeredTools(target: Target, subject: Subject): (tool: unknown) => boolean {
  const enforced = policiesFor(target, subject).filter(({ audit }) => !audit);
  const variables: Variables = {
    user: subject.user ?? "",
    method: "POST",
    params: new Map(),
    document: () => undefined,
  };
  return (tool) =>
    isToolName(tool) &&
    !enforced.some(
      (policy) =>
        deniesOutright(policy, tool, variables) || deniesOutright(withoutCase(policy), foldKey(tool), variables),
    );
}
