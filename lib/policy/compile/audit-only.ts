// A policy in Audit mode that is at fault is left out. The rest is served as if it did not exist.
import type { GatedActionPolicy } from "../../../crds/gated-action-policy.ts";
import { type Problem, problemsOf } from "../model/problem.ts";

interface WithPolicies {
  policies: GatedActionPolicy[];
}

export const isAudit = ({ spec }: GatedActionPolicy): boolean => spec.mode === "Audit";

export function asAuditOnly(problem: Problem): Problem {
  if (problem.severity === "notice") return problem;
  return { ...problem, message: `${problem.message} (in Audit mode, so the policy is ignored)`, auditOnly: true };
}

export const withoutAudit = <T extends WithPolicies>(input: T): T => ({
  ...input,
  policies: input.policies.filter((policy) => !isAudit(policy)),
});

export const tooLarge = (resources: Parameters<typeof problemsOf>[0], message: string): Problem[] =>
  problemsOf(resources, { severity: "invalid", reason: "ConfigurationTooLarge", path: ["spec"], message });

export function auditTooLarge({ policies }: WithPolicies): Problem[] {
  const message = "with its policies in Audit mode the namespace is too large to compile; shorten or delete some";
  return tooLarge(policies.filter(isAudit), message).map(asAuditOnly);
}
