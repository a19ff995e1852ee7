import type { RateLimit } from "../../../crds/gated-action-policy.ts";

/** What one member of a request counts, or why that cannot be told. */
export type Amount = number | { cause: string };

/**
 * For the label of each rule with a `rateLimit`, what a request counts under it: for each of its tool calls, GraphQL
 * fields or refs, or else for itself. They have names because each reading of a path finds the same ones again.
 */
export type Rated = Map<string, Map<string, Amount>>;

/** Of two readings of a member, the one that costs more counts. */
export function addRated(rated: Rated | undefined, label: string, units: Iterable<[string, Amount]>): Rated {
  const all: Rated = rated ?? new Map();
  const known = all.get(label) ?? new Map<string, Amount>();
  for (const [unit, amount] of units) {
    const other = known.get(unit) ?? 0;
    if (typeof other === "number") known.set(unit, typeof amount === "number" ? Math.max(other, amount) : amount);
  }
  return all.set(label, known);
}

export function totalOf(units: Map<string, Amount>): Amount {
  let total = 0;
  for (const amount of units.values()) {
    if (typeof amount !== "number") return amount;
    total += amount;
  }
  return total;
}

export type Unit = "requests" | "tokens" | "amount";

export const unitOf = ({ tokens, amount }: RateLimit): Unit => (tokens ? "tokens" : amount ? "amount" : "requests");

export const mostOf = (limit: RateLimit): number => limit[unitOf(limit)] ?? 0;

const WHOSE = { Sandbox: "for each sandbox", User: "for each user", Namespace: "for the whole namespace" };

export function describeRate(limit: RateLimit): string {
  const what = { requests: "", tokens: " tokens", amount: ` of ${limit.of}` }[unitOf(limit)];
  return `${mostOf(limit)}${what} in ${limit.perSeconds} s ${WHOSE[limit.per]}`;
}

/** For those who read a policy. */
export const describeLimit = (limit: RateLimit): string =>
  `${describeRate(limit)}${limit.over === "ASK" ? ", beyond which a person is asked" : ""}`;
