// An EgressPolicy's rules under a sandbox's history. A rule whose condition is false is as if it were not written.
import { hostMatches, specificity } from "../../destination/host.ts";
import type { Endpoint } from "../../endpoint.ts";
import { memoize } from "../../memoize.ts";
import { type Condition, parseCondition } from "../cel/condition.ts";
import { evaluate, type Truth } from "../cel/evaluate.ts";
import type { AllowConfig, EgressConfig } from "../model/config.ts";
import type { History } from "../model/history.ts";
import type { EgressMatch } from "./egress.ts";

/** The rules with a condition. One that a compiler of another release has written may be unreadable here. */
export const conditionsOf = memoize(({ allow }: EgressConfig): Map<AllowConfig, Condition | undefined> => {
  const parsed = allow.flatMap((rule) => (rule.when === undefined ? [] : { rule, it: parseCondition(rule.when) }));
  return new Map(parsed.map(({ rule, it }) => [rule, typeof it === "string" ? undefined : it]));
});

export interface EgressUnder {
  /** With only the rules that are sure to hold. */
  egress: EgressConfig;
  /** Those that may hold or not. */
  doubted: AllowConfig[];
}

const knownFor = memoize((_: EgressConfig) => new WeakMap<History, EgressUnder>());

export function egressUnder(egress: EgressConfig, history: History): EgressUnder {
  let under = knownFor(egress).get(history);
  if (under) return under;
  const conditions = conditionsOf(egress);
  const truthOf = (rule: AllowConfig): Truth | undefined => {
    const condition = conditions.get(rule);
    return condition ? evaluate(condition, { user: "", history }) : !conditions.has(rule) || undefined;
  };
  const truths = egress.allow.map(truthOf);
  const allow = egress.allow.filter((_, index) => truths[index] === true);
  const doubted = egress.allow.filter((_, index) => typeof truths[index] !== "boolean");
  // An internal entry allows a host that no rule names, and must not stand in for a rule that has ceased to hold.
  const names = (rules: AllowConfig[], { host, port }: Endpoint): boolean =>
    rules.some((rule) => rule.host === host && (rule.ports?.includes(port) ?? true));
  const internal = egress.internal.filter((entry) => names(allow, entry) || !names(egress.allow, entry));
  under = { egress: { ...egress, allow, internal }, doubted };
  knownFor(egress).set(history, under);
  return under;
}

/** What is left of a rule if another may come before it, or hide it with a more specific host. */
function limitedBy(rule: AllowConfig, rival: AllowConfig, { port }: Endpoint): AllowConfig[] {
  const hides = specificity(rival.host) > specificity(rule.host);
  if (rival.ports && !rival.ports.includes(port)) return hides ? [] : [rule];
  const { methods: only } = rival;
  const methods = hides && only ? (rule.methods ?? only).filter((method) => only.includes(method)) : rule.methods;
  const policy = rival.policy === "ASK" ? rival.policy : rule.policy;
  const limited = hides ? { ...rule, tcp: rule.tcp && rival.tcp, secret: undefined } : rule;
  const intercept = rival.secret || rival.intercept === "Always" ? "Always" : rule.intercept;
  return methods?.length === 0 ? [] : [{ ...limited, methods, policy, intercept }];
}

/** A rule in doubt allows nothing itself, and limits the others as if it held. So either way of writing it is safe. */
export function withDoubted(
  match: EgressMatch,
  { allow: written }: EgressConfig,
  doubted: AllowConfig[],
  endpoint: Endpoint,
): EgressMatch {
  const rivals = doubted.filter(({ host }) => hostMatches(host, endpoint.host));
  const precedes = (rival: AllowConfig, rule: AllowConfig): boolean =>
    rival.host === rule.host
      ? written.indexOf(rival) < written.indexOf(rule)
      : specificity(rival.host) > specificity(rule.host);
  const limit = (rules: AllowConfig[], rival: AllowConfig): AllowConfig[] =>
    rules.flatMap((rule) => limitedBy(rule, rival, endpoint));
  const rules = match.rules.flatMap((rule) => rivals.filter((rival) => precedes(rival, rule)).reduce(limit, [rule]));
  return { ...match, rules };
}
