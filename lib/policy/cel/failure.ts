// Why a condition could not be evaluated. A sandbox and an approver both read it, so it quotes no value: the
// condition's may be a limit or an address, and the request's are not in the gate's voice.

import { type ASTNode, EvaluationError } from "@marcbachmann/cel-js";
import { memoize } from "../../memoize.ts";
import { pathOf } from "./comparison.ts";

export interface Failure {
  cause: string;
  /** Whether the origin might read other values than the gate. */
  ambiguous?: boolean;
}

export function nodesOf(part: unknown): ASTNode[] {
  if (Array.isArray(part)) return part.flatMap(nodesOf);
  if (typeof part !== "object" || part === null || !("op" in part)) return [];
  const node = part as ASTNode;
  return [node, ...nodesOf(node.args)];
}

export const valueAt = (context: Map<string, unknown>, path: string[]): unknown =>
  path.reduce<unknown>((above, key) => (above instanceof Map ? above.get(key) : undefined), context);

/** `names` are the keys that follow a dot. One in quotes may be a value, as in `"admin" in body.roles`. */
export function fieldName([variable, ...keys]: string[], names: Set<string>): string {
  return [variable, ...keys.map((key) => (names.has(key) ? `.${key}` : "[…]"))].join("");
}

function typeName(value: unknown): string {
  if (value === null) return "null";
  if (value instanceof Map) return "an object";
  return Array.isArray(value) ? "a list" : `a ${typeof value}`;
}

/** One request can fail at the same node for each of thousands of members. */
const operandsOf = memoize((node: ASTNode): string[][] =>
  nodesOf(node).flatMap((any) => (any.op === "id" ? [] : [pathOf(any) ?? []])),
);

const WRONG_TYPE = /overload|conversion|type/;

/** The library's own message is of no use, since it quotes keys, values and the expression. */
export function causeOf(error: unknown, context: Map<string, unknown>, names: Set<string>): string {
  const { code = "", node } = error instanceof EvaluationError ? error : {};
  const path = node && pathOf(node);
  if (code === "unknown_variable" && path) return `this request has no ${path[0]}`;
  if (code === "no_such_key") return `${path ? fieldName(path, names) : "a field that it reads"} is missing`;
  const field = node && operandsOf(node).find((any) => any.length > 0 && valueAt(context, any) !== undefined);
  const name = field ? fieldName(field, names) : "a value";
  if (!WRONG_TYPE.test(code)) return `${name} is out of range or not well formed`;
  return field
    ? `${name} is ${typeName(valueAt(context, field))} that the condition cannot take for the type it needs`
    : "a value has another type than the condition needs";
}
