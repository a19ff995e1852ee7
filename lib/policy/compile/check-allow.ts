// The conditions of an EgressPolicy's rules.
import { hostMatches } from "../../destination/host.ts";
import { parseCondition } from "../cel/condition.ts";
import type { AllowConfig } from "../model/config.ts";
import type { Report } from "../model/problem.ts";
import { checkProvided } from "./check-history.ts";
import { conditionAdvice } from "./pasted.ts";

const ONLY_DID = 'here a condition has only did, as in !did("gmail.*"), since a tunnel shows no request';

function faultOf(when: string): string | undefined {
  const condition = parseCondition(when);
  if (typeof condition === "string")
    return /unknown variable/i.test(condition) ? `${condition}; ${ONLY_DID}` : condition + conditionAdvice(when);
  return condition.variables.size > 0 || condition.did.length === 0 ? ONLY_DID : undefined;
}

const isOpen = ({ when, policy, ports, methods }: AllowConfig): boolean =>
  !when && policy !== "ASK" && !ports && !methods;

/** The rule that allows all that this one does, with nobody asked, while its condition is false. */
function standIn(rule: AllowConfig, allow: AllowConfig[]): AllowConfig | undefined {
  if (rule.preset || rule.methods || rule.ports || rule.secret || rule.tcp || rule.policy === "ASK") return undefined;
  const others = allow.filter((any) => any !== rule && (any.host === rule.host || hostMatches(any.host, rule.host)));
  const [next] = others.toSorted((one, other) => other.host.length - one.host.length);
  return next && isOpen(next) && next.intercept === rule.intercept && !next.secret ? next : undefined;
}

export function checkAllow(allow: AllowConfig[], report: Report): void {
  for (const [index, rule] of allow.entries()) {
    if (rule.when === undefined) continue;
    const path = ["spec", "allow", index, "when"];
    const fault = faultOf(rule.when);
    if (fault) {
      report({ severity: "invalid", reason: "InvalidCondition", path, message: fault });
      continue;
    }
    checkProvided(rule.when, path, report);
    const other = standIn(rule, allow);
    if (!other) continue;
    const message = `the condition closes nothing, since allow[${allow.indexOf(other)}] ("${other.host}") allows the same without one; give that rule a condition or policy: ASK`;
    report({ severity: "notice", reason: "IdleCondition", path, message });
  }
}
