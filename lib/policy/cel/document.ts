// JSON and forms as values for conditions, with a note of every key that two parsers might read differently.

import type { Node } from "jsonc-parser";
import { entriesOf, foldKey } from "../../json/parse.ts";
import { MAX_VALUES } from "../../json/scan.ts";
import { spend } from "../../step-budget.ts";

const STEPS_PER_VALUE = 8;

export interface Document {
  /** Objects are Maps, so that no key is special. */
  readonly value: unknown;
  /** The same, but an object may lack its other members. */
  only?(keys: string[]): unknown;
  /** For each folded key, the spellings that occur. A key repeated in one object also has the spelling `undefined`. */
  spellings: Map<string, Set<string | undefined>>;
  /** Whether an origin might find other values for any key. */
  doubtful?: boolean;
}

export function noteKey(spellings: Document["spellings"], key: string, repeated: boolean): void {
  spend(STEPS_PER_VALUE);
  const folded = foldKey(key);
  const known = spellings.get(folded) ?? new Set();
  spellings.set(folded, known.add(repeated ? undefined : key));
}

export function formExcess(text: string): string | undefined {
  const fields = text.split(/[&;]/, MAX_VALUES + 1).length;
  spend(fields * STEPS_PER_VALUE);
  return fields > MAX_VALUES ? `its form has more than ${MAX_VALUES} fields` : undefined;
}

export function jsonDocument(tree: Node): Document {
  const spellings: Document["spellings"] = new Map();
  function read(node: Node): unknown {
    if (node.type === "array") return node.children?.map(read);
    if (node.type !== "object") return node.value;
    const members = new Map<string, unknown>();
    for (const [key, value] of entriesOf(node)) {
      noteKey(spellings, key, members.has(key));
      members.set(key, read(value));
    }
    return members;
  }
  return { value: read(tree), spellings };
}

/** Frameworks read the field `order[state]` or `order.state` as part of an object `order`. */
function noteField(spellings: Document["spellings"], key: string, repeated: boolean): void {
  noteKey(spellings, key, repeated);
  const root = /^[[\]]*([^[\].]+)/.exec(key)?.[1];
  if (root !== undefined && root !== key) noteKey(spellings, `${root}[]`, false);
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
  if (/^[a-z]*$/.test(key)) return [...(spellings.get(key) ?? [])];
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
