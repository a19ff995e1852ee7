// An entry that fits no request, or names a place that no request has, would quietly leave tokens uncounted.
import type { Action } from "../../../crds/external-app.ts";
import type { TokenUsage } from "../../../crds/usage.ts";
import { globMatches } from "../model/glob.ts";
import { suggestion } from "../model/nearest.ts";
import { UNSPECIFIED } from "../rules/weigh.ts";
import { namesOf } from "./check-lookup.ts";

const namesIn = (actions: Action[]): string[] =>
  actions.flatMap((action) => action.match.flatMap((match) => namesOf(action, match)));

/** Whether a budget of tokens on the actions that fit a pattern would ever count one. */
export function countsTokens(usages: TokenUsage[], actions: Action[], pattern: string): boolean {
  const names = namesIn(actions.filter(({ id }) => globMatches(pattern, id)));
  if (globMatches(pattern, UNSPECIFIED)) names.push(UNSPECIFIED);
  return usages.some((usage) => usage.for.some((any) => names.some((name) => globMatches(any, name))));
}

export function checkUsage(
  usage: TokenUsage,
  actions: Action[],
): { field: keyof TokenUsage; message: string } | undefined {
  const names = [UNSPECIFIED, ...namesIn(actions)];
  const idle = usage.for.find((pattern) => !names.some((name) => globMatches(pattern, name)));
  if (idle) return { field: "for", message: `no action or route is "${idle}"${suggestion(idle, [...new Set(names)])}` };
  const stray = usage.uncountedWith?.split(" ").find((place) => !/^(body\.[^=]+|(query|header)\.[^A-Z]+)$/.test(place));
  const message = `"${stray}" is not body.KEY, or query.NAME or header.NAME in lower case`;
  return stray ? { field: "uncountedWith", message } : undefined;
}
