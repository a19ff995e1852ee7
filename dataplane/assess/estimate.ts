// What a call of a model is expected to use, where a budget of tokens holds for it.
import { isMessage, type RequestHead } from "../../lib/http/request.ts";
import type { Verdict } from "../../lib/policy/judge/verdict.ts";
import { type Estimate, estimating, uncountedHead } from "../../lib/usage/estimate.ts";
import { NOTHING } from "../body/filter.ts";
import { limitedRuleOf } from "../limits/charges.ts";
import type { Facts, Need } from "./facts.ts";

/** Undefined if no such budget holds, or the request calls no model. */
export function findEstimate(
  { body, estimate }: Facts<unknown>,
  request: RequestHead,
  verdict: Verdict,
): Estimate | Need | undefined {
  const { usage, rated, socket } = verdict;
  if (!usage || !rated || (socket && !isMessage(request))) return undefined;
  if (![...rated.keys()].some((label) => limitedRuleOf(verdict, label)?.unit === "tokens")) return undefined;
  if (estimate?.usage === usage) return estimate;
  const uncounted = uncountedHead(usage, request);
  if (uncounted) return uncounted;
  if (request.hasBody && !body?.decoded) return { kind: "need", what: "body" };
  const steps = estimating(usage, body?.decoded ?? NOTHING, isMessage(request));
  return steps.next().value ?? { kind: "need", what: "estimate", steps };
}
