import type { GraphqlMatch } from "../../../../crds/external-app.ts";
import type { Draft } from "../../../cards/draft.ts";
import { addValues, namedBy, signatureOf } from "../../../cards/fields.ts";
import { jsonValues, type Value } from "../../../cards/values.ts";
import { entriesOf } from "../../../json/parse.ts";
import type { Carded } from "../protocol.ts";
import type { RootField } from "./document.ts";

declare module "../protocol.ts" {
  interface Detail {
    /** `args` has its variables filled in. It is absent if it is long, or if an origin might read other values. */
    graphql?: GraphqlMatch & { args?: unknown };
  }
}

/** For all of a request's arguments together. */
export const MAX_ARGS_LENGTH = 64 * 1024;

/** Undefined if they do not fit in the room that is left, or if JSON would not show them as they are. */
export function plainArgs({ args }: RootField, room: { left: number }): unknown {
  let faithful = true;
  const plain = (node: NonNullable<typeof args>): unknown => {
    room.left -= String(node.value ?? "").length + 1;
    // A long number has lost digits by now.
    faithful &&= room.left >= 0 && !(node.type === "number" && Math.abs(node.value) > Number.MAX_SAFE_INTEGER);
    if (!faithful) return undefined;
    if (node.type !== "object") return node.type === "array" ? node.children?.map(plain) : node.value;
    const entries = entriesOf(node);
    for (const [key] of entries) room.left -= key.length;
    faithful &&= room.left >= 0 && new Set(entries.map(([key]) => key.toLowerCase())).size === entries.length;
    return Object.fromEntries(entries.map(([key, value]) => [key, plain(value)]));
  };
  const value = args && plain(args);
  return faithful ? value : undefined;
}

/** A section for each field. Returns the values but for the variables that it has shown as arguments. */
export async function showFields(draft: Draft, { target, details = [] }: Carded, values: Value[]): Promise<Value[]> {
  const shown = new Set<string>();
  for (const { action, graphql } of details) {
    if (!graphql) continue;
    const args = jsonValues(draft, "args", JSON.stringify(graphql.args ?? {})) ?? [];
    if (graphql.args === undefined)
      draft.note("Some GraphQL arguments are too long or unclear to list. Read the query.");
    const add = draft.section(`${graphql.operation} ${graphql.field}`);
    await addValues(draft, add, args, namedBy(target.actions, action));
    for (const value of args) shown.add(signatureOf(value));
  }
  return values.filter((value) => !(value.path.includes("variables") && shown.has(signatureOf(value))));
}
