import type { TokenUsage } from "../../../crds/usage.ts";
import type { RequestHead } from "../../http/request.ts";
import { memoize } from "../../memoize.ts";
import { spend } from "../../step-budget.ts";
import { isFloor, isShared } from "../model/config.ts";
import { globMatches } from "../model/glob.ts";
import type { Match } from "../protocols/protocol.ts";
import { UNSPECIFIED } from "../rules/weigh.ts";
import type { Opinion } from "./judge-target.ts";

function namesOf({ action, method, route }: Match, { upgrade }: RequestHead): string[] {
  if (action) return route ? [action.id, `${method} ${route}`] : [action.id];
  return upgrade || (method !== "GET" && method !== "HEAD") ? [UNSPECIFIED] : [];
}

const ofPlatform = ({ target }: Opinion): boolean => isFloor(target) || isShared(target);

/** Beside a shared credential, a tenant's entry neither writes into the request nor copies text from the answer. */
const onlyCounting = memoize((usage: TokenUsage): TokenUsage => ({ ...usage, optIn: undefined, model: undefined }));

const limitsTokens = (opinion: Opinion): boolean =>
  ofPlatform(opinion) &&
  opinion.policies.some(({ audit, rules }) => !audit && rules.some(({ written }) => written.rateLimit?.tokens));

/** Where the answer reports its tokens. A request that is not named by its owner may be by a wider target. */
export function usageOf(opinions: [Opinion, ...Opinion[]], request: RequestHead): TokenUsage | undefined {
  let unnamed: TokenUsage | undefined;
  // A tenant's app could point at a number that is always 0.
  const trusted = opinions.some(limitsTokens) ? opinions.filter(limitsTokens) : opinions;
  for (const opinion of trusted) {
    const { target, matches } = opinion;
    if (!target.usage) continue;
    const names = [...new Set(matches.flatMap((match) => namesOf(match, request)))];
    let usage = target.usage.find((entry) => {
      spend(entry.for.length * names.length);
      return entry.for.some((pattern) => names.some((name) => globMatches(pattern, name)));
    });
    if (usage && isShared(opinions[0].target) && !ofPlatform(opinion)) usage = onlyCounting(usage);
    if (usage && matches.some(({ action }) => action)) return usage;
    unnamed ??= usage;
  }
  return unnamed;
}
