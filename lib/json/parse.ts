// The one reader of JSON that comes from a sandbox or an origin, within limits that bound its time and memory.

import type { Node } from "jsonc-parser";
import { spend } from "../step-budget.ts";
import { treeOf } from "./tree.ts";

/**
 * @limit requests :: JSON, or the fields of a form :: {MAX_JSON_DEPTH} deep, {MAX_VALUES} values, {MAX_ESCAPES}
 * escapes :: A condition cannot be evaluated, and a card shows text. GraphQL and MCP get 400, and a list of tools is
 * withheld
 */
const MAX_JSON_DEPTH = 64;

/** A value in memory costs far more than the two bytes that it takes to send one. */
export const MAX_VALUES = 250_000;

/** An escape costs far more to read than a plain character. */
const MAX_ESCAPES = 2_000_000;

export const STEPS_PER_VALUE = 8;

/** Keys that some parser takes for the same: Go's ignores case (also of ſ and K), PHP's reads `a[]` and ` a` as `a`. */
export function foldKey(key: string): string {
  if (/^[a-z_]*$/.test(key)) return key;
  return key
    .replace(/\0.*|\[\d{0,9}\]$/s, "")
    .trim()
    .toUpperCase()
    .toLowerCase();
}

/** Says which limit JSON is past, if any. */
export function jsonExcess(text: string): string | undefined {
  const placeOf = (character: string, from: number): number => {
    const place = text.indexOf(character, from);
    return place < 0 ? text.length : place;
  };
  let depth = 0;
  let values = 0;
  let escapes = 0;
  let quoted = false;
  let backslash = -1;
  for (let index = 0; index < text.length; index++) {
    const character = text[index];
    if (character === '"') {
      quoted = !quoted;
      if (!quoted) continue;
      // Nothing in a string counts before its first escape or its end.
      if (backslash < index) backslash = placeOf("\\", index);
      index = Math.min(backslash, placeOf('"', index + 1)) - 1;
    } else if (quoted) {
      if (character !== "\\") continue;
      if (++escapes > MAX_ESCAPES) return `its JSON has more than ${MAX_ESCAPES} escapes`;
      index++;
    } else if (character === "}" || character === "]") depth--;
    else if (character === "{" || character === "[" || character === ",") {
      if (character !== "," && ++depth > MAX_JSON_DEPTH) return `its JSON is nested more than ${MAX_JSON_DEPTH} deep`;
      if (++values > MAX_VALUES) return `its JSON has more than ${MAX_VALUES} values`;
    }
  }
  spend(values * STEPS_PER_VALUE + escapes);
  return undefined;
}

/** Strict JSON, as a tree that keeps repeated keys and each value's place in the text. */
export function parseJsonText(text: string): Node | undefined {
  if (jsonExcess(text)) return undefined;
  try {
    JSON.parse(text);
  } catch {
    return undefined;
  }
  return treeOf(text);
}

/** As `parseJsonText`, for bytes, which must be UTF-8. */
export function parseJson(bytes: Buffer): { text: string; tree: Node } | undefined {
  const text = bytes.toString();
  // Without node:buffer's test, since the console imports this file.
  const isUtf8 = !text.includes("\uFFFD") || Buffer.from(text).equals(bytes);
  const tree = isUtf8 && parseJsonText(text);
  return tree ? { text, tree } : undefined;
}

/** An object's members in order, with repeats. */
export function entriesOf(node: Node): [key: string, value: Node][] {
  const members = node.type === "object" ? (node.children ?? []) : [];
  return members.map(({ children }) => [children?.[0]?.value, children?.[1] as Node]);
}

export const sourceOf = (text: string, { offset, length }: Node): string => text.slice(offset, offset + length);
