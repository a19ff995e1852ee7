import type { Action } from "../../../../crds/external-app.ts";
import { fieldKey } from "../../match/route-index.ts";
import { type GraphqlSite, type Occurrence, unlessMatched } from "../rest/classify.ts";
import type { RootField } from "./document.ts";
import type { GraphqlRequest } from "./request.ts";

/** Every app with a GraphQL match has this action, for the fields below that it does not name itself. */
export const INTROSPECTION: Action = {
  id: "graphql.introspection",
  description: "Read the GraphQL schema",
  default: "ALWAYS",
  match: [],
};

const isIntrospection = ({ operation, field }: RootField): boolean =>
  field === "__typename" || (operation === "query" && (field === "__schema" || field === "__type"));

/** One occurrence for each root field and each action that names it, and for each match of a deeper field. */
export function graphqlOccurrences(
  sites: GraphqlSite[],
  { fields, selected, illegible, ambiguous }: GraphqlRequest,
): Occurrence[] {
  // Clients add __typename by themselves, so it counts only where nothing else is asked for.
  const asked = fields.some(({ field }) => field !== "__typename")
    ? fields.filter(({ field }) => field !== "__typename")
    : fields;
  const found: Occurrence[] = [];
  // Routes such as /graphql and /{version}/graphql can both match one reading. A field that either knows is known.
  for (const reading of new Set(sites.map((site) => site.reading))) {
    const together = sites.filter((site) => site.reading === reading);
    const { method } = reading;
    for (const graphql of asked) {
      const exact: Occurrence[] = [];
      for (const { route, params } of together) {
        for (const { action, field, methods, when } of route.fields.get(fieldKey(graphql)) ?? []) {
          const occurrence = { action, method, params, graphql, when };
          found.push(occurrence);
          if (field === graphql.field && (methods?.includes(method) ?? true)) exact.push(occurrence);
        }
      }
      const action = isIntrospection(graphql) ? INTROSPECTION : undefined;
      found.push(...unlessMatched({ action, method, params: together[0]?.params ?? new Map(), graphql }, exact));
    }
    const why = illegible ?? ambiguous;
    for (const { route, params, exact } of together) {
      for (const key of route.deep) {
        const graphql = selected.get(key);
        if (!graphql) continue;
        for (const { action, when } of route.fields.get(key) ?? [])
          found.push({ action, method, params, graphql, when });
      }
      if (why) found.push({ method, params, unclear: { why, might: illegible ? route.actions : [] } });
      else if (exact && asked.length === 0) found.push({ method, params });
    }
  }
  return found;
}
