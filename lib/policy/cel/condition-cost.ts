// CEL always ends, but nested macros can take years over a small body, and a few doublings fill any memory. The
// library has no limit on either, so each node of an expression is made to pay for the value that it gives.
import type { ASTNode } from "@marcbachmann/cel-js";
import { spend } from "../../step-budget.ts";

const CHARACTERS_PER_STEP = 64;
const ERROR_STEPS = 50;
/** For `getHours(zone)` and its like. */
const TIME_ZONE_STEPS = 500;
/** No body holds a longer text. */
const MAX_TEXT = 2 ** 25;

/** Macros, whose bodies pay for each round themselves. */
export const MACROS = ["all", "exists", "exists_one", "map", "filter"];

/** A list that holds one value a million times is weighed once, and weighs a million. */
const weights = new WeakMap<object, number>();

export function weightOf(value: unknown): number {
  if (typeof value === "string" || value instanceof Uint8Array)
    return value.length > MAX_TEXT ? Number.MAX_SAFE_INTEGER : 1 + value.length / CHARACTERS_PER_STEP;
  if (typeof value !== "object" || value === null) return 1;
  let weight = weights.get(value);
  if (weight === undefined) {
    weight = 1;
    for (const part of Array.isArray(value) ? value : value instanceof Map ? value : Object.entries(value))
      weight += weightOf(part);
    weights.set(value, weight);
  }
  return weight;
}

/** A macro copies a map's keys before its first round. */
const keysOf = (value: unknown): number => (value instanceof Map ? 1 + value.size : 1);

/** The library's pattern for a duration backtracks: 2,000 digits take it seconds. */
const durationPrice = (value: unknown): number =>
  typeof value === "string" ? 1 + value.length ** 3 / 200 : weightOf(value);

type Evaluate = (...args: unknown[]) => unknown;
type Price = (value: unknown) => number;

/**
 * A node replaces its own `evaluate` when it first runs, and then calls that. This is internal to the library, so its
 * version is pinned, and test/local/policy/cel-library.test.ts holds it to what is assumed here.
 */
function meter(node: ASTNode, price: Price, before?: () => void): void {
  const first = (node as ASTNode & { evaluate: Evaluate }).evaluate;
  let inner: Evaluate | undefined;
  const metered: Evaluate = (evaluator, ast, context) => {
    spend(1);
    before?.();
    let value: unknown;
    try {
      value = inner?.call(node, evaluator, ast, context);
    } catch (error) {
      // A macro goes on after an error, which takes far longer to make than a value.
      spend(ERROR_STEPS);
      throw error;
    }
    spend(price(value));
    return value;
  };
  Object.defineProperty(node, "evaluate", { get: () => (inner ? metered : first), set: (next) => (inner = next) });
}

/** `patternSize` gives the length of a pattern's program. */
export function meterAll(nodes: ASTNode[], patternSize: (pattern: string) => number): void {
  const prices = new Map<ASTNode, Price>();
  const resets = new Map<ASTNode, () => void>();
  for (const node of nodes) {
    if (node.op === "." || node.op === "[]") prices.set(node.args[0], () => 0);
    if (node.op === "call" && node.args[0] === "duration")
      for (const text of node.args[1]) prices.set(text, durationPrice);
    if (node.op !== "rcall" || node.args[0] === "bind") continue;
    const [name, receiver, [argument]] = node.args;
    if (MACROS.includes(name)) prices.set(receiver, keysOf);
    else if (argument && name.startsWith("get")) prices.set(argument, (zone) => TIME_ZONE_STEPS + weightOf(zone));
    else if (argument) {
      // A search or a join can take the product of its operands, which is paid before the call.
      let product = 1;
      const times = (weight: number): number => (product *= weight);
      const factor = (value: unknown): number => {
        if (name === "matchesRE2") return 4 * patternSize(String(value));
        return weightOf(value) * (name === "split" ? CHARACTERS_PER_STEP : 1);
      };
      resets.set(node, () => (product = 1));
      prices.set(receiver, (value) => times(weightOf(value))).set(argument, (value) => times(factor(value)));
    }
  }
  for (const node of nodes) meter(node, prices.get(node) ?? weightOf, resets.get(node));
}
