// All of a tool that a model may read, in a form that neither spacing nor the order of keys changes.
import { findNodeAtLocation, type Node } from "jsonc-parser";
import { sha256 } from "../../../digest.ts";
import { entriesOf, foldKey } from "../../../json/parse.ts";
import { isToolName } from "./messages.ts";

export interface Definition {
  /** Without case, as some servers look it up. */
  name: string;
  digest: string;
  /** JSON. Absent if it is too long to keep. */
  text?: string;
}

export interface Listed {
  definitions: Definition[];
  /** Whether it names a next page. */
  continued: boolean;
}

const MAX_TEXT = 64 * 1024;
/** These are for the client. */
const UNREAD = ["_meta", "icons"];

const byKey = ([one]: [string, Node], [other]: [string, Node]): number => Number(one > other) - Number(one < other);

/** A repeated key stays, since clients differ in which they take. */
function canonical(node: Node, key?: string, omitted: string[] = []): string {
  if (node.type === "array") {
    const items = (node.children ?? []).map((item) => canonical(item));
    return `[${(key === "required" ? items.sort() : items).join()}]`;
  }
  if (node.type !== "object") return JSON.stringify(node.value);
  const members = entriesOf(node).filter(([name]) => !omitted.includes(name));
  const texts = members.sort(byKey).map(([name, value]) => `${JSON.stringify(name)}:${canonical(value, name)}`);
  return `{${texts.join()}}`;
}

/** Tools that share a name are one definition. */
export function definitionsOf(tools: Node[]): Definition[] {
  const byName = new Map<string, string[]>();
  for (const tool of tools) {
    const text = canonical(tool, undefined, UNREAD);
    const names = entriesOf(tool).flatMap(([key, { value }]) => (key === "name" && isToolName(value) ? value : []));
    for (const name of new Set([...names.slice(0, 1), ...names.slice(-1)].map(foldKey))) {
      const texts = byName.get(name) ?? [];
      byName.set(name, texts);
      texts.push(text);
    }
  }
  return [...byName].map(([name, texts]) => {
    const text = texts.length > 1 ? `[${texts.sort().join()}]` : texts.join();
    return { name, digest: sha256(text).slice(0, 32), text: text.length <= MAX_TEXT ? text : undefined };
  });
}

export const hasSchema = (tool: Node): boolean => findNodeAtLocation(tool, ["inputSchema"]) !== undefined;
