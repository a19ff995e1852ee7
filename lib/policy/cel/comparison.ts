// Origins take "Main" for "main", "7.json" and 7 for "7", and "1" for true. A condition that compares a value with a
// constant is therefore also evaluated as if a value that comes this close were the constant.
import type { ASTNode } from "@marcbachmann/cel-js";
import { spend } from "../../step-budget.ts";
import { weightOf } from "./condition-cost.ts";

type Constant = string | number | boolean;

export interface Comparison {
  /** A variable and the keys below it: ["git", "ref"]. */
  path: string[];
  constant: Constant;
  how: "equals" | "startsWith" | "endsWith";
}

function constantOf(node?: ASTNode): Constant | undefined {
  const value: unknown = node?.op === "value" ? node.args : undefined;
  if (typeof value === "bigint") return Number(value);
  return typeof value === "string" || typeof value === "number" || typeof value === "boolean" ? value : undefined;
}

export function pathOf(node: ASTNode): string[] | undefined {
  if (node.op === "id") return [node.args];
  if (node.op !== "." && node.op !== "[]") return undefined;
  const key = node.op === "." ? node.args[1] : constantOf(node.args[1]);
  const above = pathOf(node.args[0]);
  return above && typeof key === "string" ? [...above, key] : undefined;
}

export function comparisonsIn(node: ASTNode): Comparison[] {
  const pair = (subject: ASTNode, other?: ASTNode, how: Comparison["how"] = "equals"): Comparison[] => {
    const [path, constant] = [pathOf(subject), constantOf(other)];
    return path && constant !== undefined ? [{ path, constant, how }] : [];
  };
  if (node.op === "==" || node.op === "!=") return [...pair(...node.args), ...pair(node.args[1], node.args[0])];
  if (node.op === "in" && node.args[1].op === "list")
    return node.args[1].args.flatMap((any) => pair(node.args[0], any));
  if (node.op !== "rcall") return [];
  const [name, subject, [argument]] = node.args;
  return name === "startsWith" || name === "endsWith" ? pair(subject, argument, name) : [];
}

/** What an origin might take the value for, if that is the constant. */
function readAs(value: unknown, { path, constant, how }: Comparison): unknown {
  if (value === undefined || value === null || value instanceof Map) return value;
  spend(weightOf(value));
  if (typeof constant === "boolean") {
    if (typeof value === "boolean") return value;
    // Frameworks agree on the words for true, and disagree on whether "false" and "0" are true as well.
    return constant || !/^(true|1|yes|on)$/i.test(String(value)) ? constant : value;
  }
  const text = String(Array.isArray(value) && value.length === 1 ? value[0] : value).trim();
  const [folded, wanted] = [text.toLowerCase(), String(constant).toLowerCase()];
  if (how !== "equals") {
    if (typeof value !== "string" || !folded[how](wanted)) return value;
    const rest = how === "startsWith" ? text.slice(wanted.length) : text.slice(0, text.length - wanted.length);
    return value[how](String(constant)) ? value : how === "startsWith" ? constant + rest : rest + constant;
  }
  const inPath = path[0] === "params";
  const withFormat = inPath && folded.startsWith(wanted) && /^\.[a-z]\w*$/.test(folded.slice(wanted.length));
  const sameNumber = /^\d{1,15}$/.test(wanted) && text !== "" && Number(text) === Number(wanted);
  return folded === wanted || withFormat || sameNumber ? constant : value;
}

function replaced(value: unknown, [key, ...below]: string[], change: (value: unknown) => unknown): unknown {
  if (key === undefined) return change(value);
  if (!(value instanceof Map)) return value;
  const next = replaced(value.get(key), below, change);
  return next === value.get(key) ? value : new Map(value).set(key, next);
}

/** The variables as a lenient origin might read them. It is the same object if nothing comes close to a constant. */
export function leniently(context: Map<string, unknown>, comparisons: Comparison[]): Map<string, unknown> {
  return comparisons.reduce(
    (read, comparison) =>
      // The sandbox chooses neither its user nor the case of the method.
      comparison.path.length < 2
        ? read
        : (replaced(read, comparison.path, (any) => readAs(any, comparison)) as typeof read),
    context,
  );
}
