// What an approver needs to know of each thing that a request does, as plain JSON.
import type { Policy } from "../../../crds/common.ts";
import type { GraphqlMatch } from "../../../crds/external-app.ts";
import { entriesOf } from "../../json/parse.ts";
import type { RootField } from "../protocols/graphql/document.ts";
import { type Occurrence, UNSPECIFIED } from "../protocols/rest/classify.ts";

/** For all of a request's arguments together. */
const MAX_ARGS_LENGTH = 64 * 1024;

/** All but `action`, `policy` and `unclear` is the sandbox's own text. */
export interface Detail {
  action: string;
  policy: Policy;
  /** The path's parameters. */
  params: Record<string, string>;
  /** `args` has its variables filled in. It is absent if it is long, or if an origin might read other values. */
  graphql?: GraphqlMatch & { args?: unknown };
  /** A push has one detail for each ref, and its options on the first. */
  git?: Occurrence["git"];
  /** Why the gate cannot tell what the request does. */
  unclear?: string;
}

export function detailsOf(occurrences: Occurrence[], policies: Policy[]): Detail[] {
  let room = MAX_ARGS_LENGTH;
  const shown = (args: RootField["args"]): unknown => {
    let faithful = true;
    const plain = (node: NonNullable<typeof args>): unknown => {
      room -= String(node.value ?? "").length + 1;
      // A long number has lost digits by now.
      faithful &&= room >= 0 && !(node.type === "number" && Math.abs(node.value) > Number.MAX_SAFE_INTEGER);
      if (!faithful) return undefined;
      if (node.type !== "object") return node.type === "array" ? node.children?.map(plain) : node.value;
      const entries = entriesOf(node);
      for (const [key] of entries) room -= key.length;
      faithful &&= room >= 0 && new Set(entries.map(([key]) => key.toLowerCase())).size === entries.length;
      return Object.fromEntries(entries.map(([key, value]) => [key, plain(value)]));
    };
    const value = args && plain(args);
    return faithful ? value : undefined;
  };
  // Readings of one path repeat each other, but a field that is written twice runs twice.
  const fields = new Map<RootField | undefined, number>();
  const details = new Map<string, Detail>();
  for (const [index, { action, params, graphql, git, unclear }] of occurrences.entries()) {
    const detail = {
      action: action?.id ?? UNSPECIFIED,
      policy: policies[index] ?? "ASK",
      params: Object.fromEntries(params),
      git,
      unclear: unclear?.why,
    };
    if (!fields.has(graphql)) fields.set(graphql, index);
    const key = JSON.stringify([detail, fields.get(graphql)]);
    if (!details.has(key))
      details.set(key, {
        ...detail,
        graphql: graphql && { operation: graphql.operation, field: graphql.field, args: shown(graphql.args) },
      });
  }
  return [...details.values()];
}
