// What a request counts as in its sandbox's history: every action that it might be, for every target that covers it.
import { type Naming, remembered } from "../match/action-names.ts";
import type { History, NamedAction } from "../model/history.ts";
import type { Classification, Match } from "../protocols/protocol.ts";
import { UNSPECIFIED } from "../rules/weigh.ts";

function idsOf(matches: Match[]): string[] {
  const ids = new Set<string>();
  for (const { action, unclear } of matches) {
    ids.add(action?.id ?? UNSPECIFIED);
    for (const { id } of unclear?.might ?? []) ids.add(id);
  }
  return [...ids];
}

export function rememberedOf(
  history: History,
  opinions: ({ target: Naming } & Pick<Classification, "matches" | "countsAs">)[],
): NamedAction[] | undefined {
  let all: NamedAction[] | undefined;
  for (const { target, matches, countsAs } of opinions) {
    const ids = idsOf(matches);
    for (const id of countsAs?.(ids) ?? ids) {
      const named = remembered(history, target, id);
      if (named) all = all ? all.concat(named) : named;
    }
  }
  return all;
}

/** Whether the `others` have an action that would be remembered, and that is not among a request's `own`. */
export function hidesAction(history: History, target: Naming, own: Match[], others: Match[]): boolean {
  const known = idsOf(own);
  return idsOf(others).some((id) => !known.includes(id) && remembered(history, target, id));
}
