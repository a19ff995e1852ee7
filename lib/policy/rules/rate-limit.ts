import type { RateLimit } from "../../../crds/gated-action-policy.ts";

/**
 * For the label of each rule with a `rateLimit`, what a request counts under it: its tool calls, GraphQL fields or
 * refs, or else just itself. It is a set because each reading of a path finds the same ones again.
 */
export type Rated = Map<string, Set<string>>;

export function addRated(rated: Rated | undefined, label: string, units: Iterable<string>): Rated {
  const all: Rated = rated ?? new Map();
  const known = all.get(label) ?? new Set();
  for (const unit of units) known.add(unit);
  return all.set(label, known);
}

const WHOSE = { Sandbox: "for each sandbox", User: "for each user", Namespace: "for the whole namespace" };

export const describeRate = ({ requests, perSeconds, per }: RateLimit): string =>
  `${requests} in ${perSeconds} s ${WHOSE[per]}`;
