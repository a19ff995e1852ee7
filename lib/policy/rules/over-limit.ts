import type { GatedPolicy } from "../match/policy-set.ts";

/**
 * The policies, and one that asks for each rule whose limit the request would go over. As a policy of its own, it can
 * make no verdict milder. A grant would turn the limit into none, so none covers it.
 */
export function withOverLimit(policies: GatedPolicy[], labels: string[]): GatedPolicy[] {
  const asking = policies.flatMap((policy) =>
    policy.rules.flatMap((rule) => {
      if (rule.written.rateLimit?.over !== "ASK" || !labels.includes(rule.label)) return [];
      const written = { ...rule.written, policy: "ASK" as const, grantable: false };
      return { ...policy, rules: [{ ...rule, written }] };
    }),
  );
  return [...policies, ...asking];
}
