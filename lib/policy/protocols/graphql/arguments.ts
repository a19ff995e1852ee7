// What a root field's arguments say that it acts on, and how to set one.
import { type ArgumentNode, Kind, type ObjectFieldNode, type ValueNode } from "graphql";
import type { Node } from "jsonc-parser";
import { entriesOf } from "../../../json/parse.ts";
import type { Edit } from "../protocol.ts";
import type { RootField } from "./document.ts";

const ID = /^ids?$|[a-z]I[dD]s?$|_ids?$/;

function idsIn(node: Node, above: string): string[] {
  return entriesOf(node).flatMap(([key, value]) => {
    const objects = (value.type === "array" ? (value.children ?? []) : [value]).filter(({ type }) => type === "object");
    if (objects.length > 0) return objects.flatMap((object) => idsIn(object, `${above}${key}.`));
    if (!ID.test(key) || key === "clientMutationId" || value.type === "null") return [];
    return `${above}${key}=${(value.children ?? [value]).map((id) => JSON.stringify(id.value)).join()}`;
  });
}

/** Null if an origin might read other arguments. */
export const idsOf = ({ args }: RootField): string | null | undefined =>
  args ? [...new Set(idsIn(args, ""))].sort().join(" ") || undefined : null;

/** An argument is in the document, or in a variable that some part of the way to it is written as. */
export function editOf({ node }: RootField, keys: string[], value: string): Edit | undefined {
  const of = node?.loc?.source.body;
  let fields: readonly (ArgumentNode | ObjectFieldNode)[] = node?.arguments ?? [];
  let opening = node?.arguments?.[0]?.loc?.start;
  for (const [at, key] of keys.entries()) {
    const written: ValueNode | undefined = fields.find(({ name }) => name.value === key)?.value;
    if (written?.kind === Kind.VARIABLE)
      return { keys: ["variables", written.name.value, ...keys.slice(at + 1)], value };
    const { start = opening, end = opening } = written?.loc ?? {};
    if (of === undefined || start === undefined || end === undefined) return undefined;
    if (at === keys.length - 1) {
      const text = written ? JSON.stringify(value) : `${key}: ${JSON.stringify(value)}, `;
      return { keys: ["query"], value: text, splice: { of, start, end } };
    }
    if (written?.kind !== Kind.OBJECT) return undefined;
    [fields, opening] = [written.fields, start + 1];
  }
  return undefined;
}
