// The one reader of JSON that comes from a sandbox or an origin.

import type { Node } from "jsonc-parser";
import { spend } from "../step-budget.ts";
import { scanJson } from "./scan.ts";
import { treeOf } from "./tree.ts";

/** Keys that some parser takes for the same: Go's ignores case (also of ſ and K), PHP's reads `a[]` and ` a` as `a`. */
export function foldKey(key: string): string {
  if (/^[a-z0-9_-]*$/.test(key)) return key;
  return key
    .replace(/\0.*|\[\d{0,9}\]$/s, "")
    .trim()
    .toUpperCase()
    .toLowerCase();
}

const bytesOf = (text: string): Uint8Array => new TextEncoder().encode(text);

/** Says which limit JSON is past, if any. */
export const jsonExcess = (json: string | Uint8Array): string | undefined =>
  scanJson(typeof json === "string" ? bytesOf(json) : json)?.excess;

/** Strict JSON, as a tree that keeps repeated keys and each value's place in the text. */
export const parseJsonText = (text: string): Node | undefined => (scanJson(bytesOf(text)) ? undefined : treeOf(text));

/** The steps are paid first, so that a judgement which cannot afford a text loses no time on it. */
export function textOf(bytes: Buffer, start = 0, end = bytes.length): string {
  spend((end - start) / 16);
  return bytes.toString("utf8", start, end);
}

/** As `parseJsonText`, for bytes, which must be UTF-8. */
export function parseJson(bytes: Buffer): { text: string; tree: Node } | undefined {
  const text = textOf(bytes);
  // Without node:buffer's test, since the console imports this file.
  const isUtf8 = !text.includes("\uFFFD") || Buffer.from(text).equals(bytes);
  return isUtf8 && !scanJson(bytes) ? { text, tree: treeOf(text) } : undefined;
}

/** An object's members in order, with repeats. */
export function entriesOf(node: Node): [key: string, value: Node][] {
  const members = node.type === "object" ? (node.children ?? []) : [];
  return members.map(({ children }) => [children?.[0]?.value, children?.[1] as Node]);
}

export const sourceOf = (text: string, { offset, length }: Node): string => text.slice(offset, offset + length);
