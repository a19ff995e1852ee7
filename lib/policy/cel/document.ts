// JSON and forms as values for conditions, with a note of every key that two parsers might read differently.
import { isUtf8 } from "node:buffer";
import type { Node } from "jsonc-parser";
import { treeOf } from "../../json/tree.ts";
import { spend } from "../../step-budget.ts";

export const MAX_JSON_DEPTH = 64;

/** A value in memory costs far more than the two bytes that it takes to send one. */
export const MAX_VALUES = 250_000;

/** An escape costs far more to read than a plain character. */
const MAX_ESCAPES = 2_000_000;

const STEPS_PER_VALUE = 8;

export interface Document {
  /** Objects are Maps, so that no key is special. */
  value: unknown;
  /** For each folded key, the spellings that occur. A key repeated in one object also has the spelling `undefined`. */
  spellings: Map<string, Set<string | undefined>>;
  /** Whether an origin might find other values for any key. */
  doubtful?: boolean;
}

/** Keys that some parser takes for the same: Go's ignores case (also of ſ and K), PHP's reads `a[]` and ` a` as `a`. */
export function foldKey(key: string): string {
  if (/^[a-z_]*$/.test(key)) return key;
  return key
    .replace(/\0.*|\[\d{0,9}\]$/s, "")
    .trim()
    .toUpperCase()
    .toLowerCase();
}

function note(spellings: Document["spellings"], key: string, repeated: boolean): void {
  spend(STEPS_PER_VALUE);
  const folded = foldKey(key);
  const known = spellings.get(folded) ?? new Set();
  spellings.set(folded, known.add(repeated ? undefined : key));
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

export function formExcess(text: string): string | undefined {
  const fields = text.split(/[&;]/, MAX_VALUES + 1).length;
  spend(fields * STEPS_PER_VALUE);
  return fields > MAX_VALUES ? `its form has more than ${MAX_VALUES} fields` : undefined;
}

/** Strict JSON in UTF-8, as a tree that keeps repeated keys and each value's place in the text. */
export function parseJson(bytes: Buffer): { text: string; tree: Node } | undefined {
  if (!isUtf8(bytes)) return undefined;
  const text = bytes.toString();
  if (jsonExcess(text)) return undefined;
  try {
    JSON.parse(text);
  } catch {
    return undefined;
  }
  return { text, tree: treeOf(text) };
}

/** An object's members in order, with repeats. */
export function entriesOf(node: Node): [key: string, value: Node][] {
  const members = node.type === "object" ? (node.children ?? []) : [];
  return members.map(({ children }) => [children?.[0]?.value, children?.[1] as Node]);
}

export function jsonDocument(tree: Node): Document {
  const spellings: Document["spellings"] = new Map();
  function read(node: Node): unknown {
    if (node.type === "array") return node.children?.map(read);
    if (node.type !== "object") return node.value;
    const members = new Map<string, unknown>();
    for (const [key, value] of entriesOf(node)) {
      note(spellings, key, members.has(key));
      members.set(key, read(value));
    }
    return members;
  }
  return { value: read(tree), spellings };
}

/** Frameworks read the field `order[state]` or `order.state` as part of an object `order`. */
function noteField(spellings: Document["spellings"], key: string, repeated: boolean): void {
  note(spellings, key, repeated);
  const root = /^[[\]]*([^[\].]+)/.exec(key)?.[1];
  if (root !== undefined && root !== key) note(spellings, `${root}[]`, false);
}

/** Fields whose names are known, and whose values are not read. */
export function namesDocument(names: string[]): Document {
  const spellings: Document["spellings"] = new Map();
  for (const name of names) noteField(spellings, name, false);
  return { value: undefined, spellings };
}

/** A form or a query string. Every value is a string. */
export function formDocument(text: string): Document {
  const spellings: Document["spellings"] = new Map();
  const value = new Map<string, string>();
  for (const [key, field] of new URLSearchParams(`&${text}`)) {
    noteField(spellings, key, value.has(key));
    value.set(key, field);
  }
  // Older parsers also split at semicolons.
  for (const [, rest = ""] of text.matchAll(/;([^&;=]*)=/g)) {
    for (const key of new URLSearchParams(`&${rest}`).keys()) noteField(spellings, key, true);
  }
  return { value, spellings };
}

/** How a document spells a key. JSON for protocol buffers takes both emailAddress and email_address. */
export function spellingsOf({ spellings }: Document, key: string): (string | undefined)[] {
  const forms = [key, key.replace(/(?<=[a-z\d])(?=[A-Z])/g, "_"), key.replace(/(?<=[a-z\d])_(?=[a-z])/g, "")];
  return forms.flatMap((form) => [...(spellings.get(foldKey(form)) ?? [])]);
}

/** Whether an origin might find another value for this key than the gate does. */
export function isAmbiguous(document: Document, key: string): boolean {
  return spellingsOf(document, key).some((spelling) => spelling !== key);
}

export function hasAmbiguity({ spellings }: Document): boolean {
  return [...spellings.values()].some((known) => known.size > 1);
}
