// A change to a tool, for the person who is asked about it.
import type { Node } from "jsonc-parser";
import type { Card } from "../cards/card.ts";
import { type Add, Draft } from "../cards/draft.ts";
import { sha256 } from "../digest.ts";
import { entriesOf, parseJsonText } from "../json/parse.ts";
import type { ToolChange } from "../policy/protocols/mcp/changes.ts";
import { MAX_SINCE, MAX_TOOLS, type Texts } from "./known.ts";

const MAX_PLACE = 120;
/** What is shown of the equal text around a change. */
const CONTEXT = 60;

function below(place: string, key: string): string {
  const whole = /^\w+$/.test(key) ? `${place}${place && "."}${key}` : `${place}[${JSON.stringify(key)}]`;
  return whole.length > MAX_PLACE ? `${whole.slice(0, MAX_PLACE - 20)}…${sha256(whole).slice(0, 8)}` : whole;
}

/** Each value by its place. A key is text for the model too, so one that its place does not spell out is a value. */
function flatten(node: Node, place: string, values: Map<string, string>): Map<string, string> {
  const add = (at: string, text: string): unknown =>
    values.set(at, values.has(at) ? `${values.get(at)}\n${text}` : text);
  if (!node.children?.length) add(place, node.children ? `(an empty ${node.type})` : String(node.value));
  if (node.type === "array") node.children?.map((item, index) => flatten(item, below(place, `${index}`), values));
  for (const [key, value] of entriesOf(node)) {
    const inner = below(place, key);
    if (!inner.endsWith(key)) add(`the name of ${inner}`, key);
    flatten(value, inner, values);
  }
  return values;
}

function valuesOf(text: string | undefined): Map<string, string> | undefined {
  const tree = text === undefined ? undefined : parseJsonText(text);
  return tree && flatten(tree, "", new Map());
}

/** A long description must not push a short addition out of view. */
function aroundChange(was: string, now: string): string[] {
  const most = Math.min(was.length, now.length);
  let [start, end] = [0, 0];
  while (start < most && was[start] === now[start]) start++;
  while (start + end < most && was.at(-1 - end) === now.at(-1 - end)) end++;
  const [from, cut] = [Math.max(start - CONTEXT, 0), Math.max(end - CONTEXT, 0)];
  return [was, now].map((text) => `${from > 0 ? "…" : ""}${text.slice(from, text.length - cut)}${cut > 0 ? "…" : ""}`);
}

function addDifference(add: Add, before: Map<string, string>, after: Map<string, string>): void {
  const differing = [...after].filter(([key, value]) => before.get(key) !== value);
  for (const [key, value] of differing.sort(
    ([one], [other]) => Number(other === "description") - Number(one === "description"),
  )) {
    const old = before.get(key);
    const [was = "", now = value] = old === undefined ? [] : aroundChange(old, value);
    if (old !== undefined) add({ label: "Was", key, value: was });
    add({ label: old === undefined ? "Added" : "Now", key, value: now });
  }
  for (const [key, value] of before) if (!after.has(key)) add({ label: "Removed", key, value });
}

const CAUSES: Record<ToolChange["kind"], string> = {
  changed:
    "The server has changed a tool since it was first seen or last accepted. The agent may have read the new text.",
  added: "The server has added a tool, which only a rule with * allows.",
  unlisted: "The server has never listed a tool that is called here, and only a rule with * allows it.",
  unknown: `The server has more than ${MAX_TOOLS} tools, so Tidegate cannot tell whether this one has changed.`,
};

/** The differences come before the call's own fields. */
export function withChanges(card: Card, changes: [name: string, change: ToolChange][], texts: Texts): Card {
  const draft = new Draft();
  for (const [name, { kind, from, to }] of changes) {
    draft.note(CAUSES[kind]);
    if (to.length >= MAX_SINCE) draft.note("It keeps changing, and the agent may have read a later text than these.");
    let before = from === undefined ? undefined : valuesOf(texts[from]);
    for (const [index, digest] of to.entries()) {
      const after = valuesOf(texts[digest]);
      const isNew = index === 0 && from === undefined;
      const title = `${isNew ? "The new tool" : index === 0 ? "The change to" : "A later change to"} ${name}`;
      const add = draft.section(title);
      if (!after) draft.note("A definition was too long to keep, so its text is NOT SHOWN.");
      else addDifference(add, before ?? new Map(), after);
      before = after;
    }
  }
  const { sections, notes, omitted } = draft.finish();
  const cut = omitted > 0 ? [`${omitted} more differences are NOT SHOWN.`] : [];
  const own = card.sections.map((any, at) =>
    at === 0 && sections.length > 0 ? { ...any, title: any.title ?? "The call" } : any,
  );
  return { ...card, sections: [...sections, ...own], notes: [...notes, ...cut, ...card.notes] };
}
