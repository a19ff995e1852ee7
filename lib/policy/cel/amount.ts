// A rate limit's `of`.
import { pathOf } from "./comparison.ts";
import type { Condition } from "./condition.ts";
import { compute, type Known } from "./evaluate.ts";
import type { Failure } from "./failure.ts";

/** Every value of a form is text. Origins differ on a sign, a space, an exponent and a leading zero. */
const DECIMAL = /^(0|[1-9]\d{0,30})(\.\d{1,30})?$/;

function asAmount(result: unknown, { program }: Condition): number | Failure {
  // Only a field as it is: "+" joins two texts where the writer meant a sum.
  const text = typeof result === "string" && pathOf(program.ast) !== undefined && DECIMAL.test(result);
  // The library's uint is an object that holds a bigint.
  const value: unknown = result instanceof Object && "value" in result ? result.value : result;
  const amount = text || typeof value === "number" || typeof value === "bigint" ? Number(value) : Number.NaN;
  if (Number.isNaN(amount)) return { cause: "the amount is not a plain number" };
  // To some origins, -1 means all.
  return amount < 0 ? { cause: "the amount is negative" } : Math.ceil(amount);
}

/** A whole number that is not negative, and may be infinite. */
export function amountOf(expression: Condition, given: Known): number | Failure {
  return "document" in given ? compute(expression, given, asAmount) : { cause: "the gate cannot read the request" };
}
