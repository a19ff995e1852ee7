import type { Action } from "../../../../crds/external-app.ts";
import { type Document, jsonDocument } from "../../cel/document.ts";
import { fieldKey, findRoutes, type GraphqlRoute, type Hit } from "../../match/route-index.ts";
import type { Match, Member, Protocol, Reading } from "../protocol.ts";
import { AMBIGUOUS_PATH, MAX_MATCHES, unlessMatched } from "../protocol.ts";
import { socketHits } from "../websocket/routes.ts";
import { editOf, idsOf } from "./arguments.ts";
import { MAX_ARGS_LENGTH, plainArgs, showFields } from "./card.ts";
import type { RootField } from "./document.ts";
import { type GraphqlRequest, readGraphql } from "./request.ts";

/** Every app with a GraphQL match has this action, for the fields below that it does not name itself. */
export const INTROSPECTION: Action = {
  id: "graphql.introspection",
  description: "Read the GraphQL schema",
  default: "ALWAYS",
  match: [],
};

/** How many of a path's first segments are tried as an endpoint. */
const MAX_MOUNT_DEPTH = 8;

const DOUBTFUL: Document = { value: undefined, spellings: new Map(), doubtful: true };

interface Site extends Hit<GraphqlRoute> {
  reading: Reading;
}

/** Gives each field one member. Readings of a path repeat each other, but a field that is written twice runs twice. */
function members(): (field: RootField) => Member {
  const known = new Map<RootField, Member>();
  const room = { left: MAX_ARGS_LENGTH };
  return (root) => {
    const { operation, field, place } = root;
    let args: Document | undefined;
    const member = known.get(root) ?? {
      identity: known.size,
      unit: `${place ?? field}`,
      name: field,
      field: `${operation} ${field}`,
      description: `GraphQL ${operation} ${field}`,
      args: () => (args ??= root.args ? jsonDocument(root.args) : DOUBTFUL),
      edit: (keys, value) => editOf(root, keys, value),
      resource: () => idsOf(root),
      detail: () => ({ graphql: { operation, field, args: plainArgs(root, room) } }),
    };
    known.set(root, member);
    return member;
  };
}

const isIntrospection = ({ operation, field }: RootField): boolean =>
  field === "__typename" || (operation === "query" && (field === "__schema" || field === "__type"));

/** One match for each root field and each action that names it, and for each route of a deeper field. */
function matchesAt(sites: Site[], { fields, selected, illegible, ambiguous, plumbing }: GraphqlRequest): Match[] {
  // Clients add __typename by themselves, so it counts only where nothing else is asked for.
  const named = fields.filter(({ field }) => field !== "__typename");
  const asked = named.length > 0 ? named : fields;
  const found: Match[] = [];
  const memberOf = members();
  // Routes such as /graphql and /{version}/graphql can both match one reading. A field that either knows is known.
  for (const reading of new Set(sites.map((site) => site.reading))) {
    const together = sites.filter((site) => site.reading === reading);
    const { method } = reading;
    for (const graphql of asked) {
      const member = memberOf(graphql);
      const exact: Match[] = [];
      for (const { route, params } of together) {
        for (const { action, field, methods, when, sideEffect } of route.fields.get(fieldKey(graphql)) ?? []) {
          const match = { action, method, params, member, when, sideEffect };
          found.push(match);
          if (!sideEffect && field === graphql.field && (methods?.includes(method) ?? true)) exact.push(match);
        }
      }
      const action = isIntrospection(graphql) ? INTROSPECTION : undefined;
      found.push(...unlessMatched({ action, method, params: together[0]?.params ?? new Map(), member }, exact));
    }
    const why = illegible ?? ambiguous;
    for (const { route, params, exact } of together) {
      for (const key of route.deep) {
        const graphql = selected.get(key);
        if (!graphql) continue;
        for (const { action, when } of route.fields.get(key) ?? [])
          found.push({ action, method, params, member: memberOf(graphql), when });
      }
      if (why) found.push({ method, params, unclear: { why, might: illegible ? route.actions : [] } });
      else if (exact && asked.length === 0 && !plumbing) found.push({ method, params });
    }
  }
  return found;
}

export const graphql: Protocol = {
  classify(classifying) {
    const { request, body, routes, paths } = classifying;
    const { graphql: tree, matching } = routes;
    if (!tree) return undefined;
    // Its operations come as messages, and each is judged then.
    if (!request.hasBody && !request.target.includes("?") && socketHits(classifying).length > 0) return undefined;
    const at = (parts: string[]): Hit<GraphqlRoute>[] => findRoutes(tree, request.origin.host, parts, matching);
    const sites: Site[] = [];
    for (const { parts, readings } of paths) {
      const endpoints = at(parts);
      for (const reading of readings) {
        for (const hit of endpoints) sites.push({ ...hit, reading });
        reading.claimed ||= endpoints.some(({ exact }) => exact);
        if (endpoints.length > 0 || reading.routed) continue;
        // A server that is mounted as middleware also answers every path below its own.
        for (let depth = 1; depth < parts.length && depth <= MAX_MOUNT_DEPTH; depth++)
          for (const hit of at(parts.slice(0, depth))) sites.push({ ...hit, reading, exact: false });
      }
    }
    if (sites.length === 0) return undefined;
    if (request.hasBody && !body) return { kind: "needs_body" };
    const read = readGraphql(request, body);
    if (typeof read === "string") return { kind: "malformed", reason: "graphql_limit", why: read };
    return sites.length * read.fields.length > MAX_MATCHES ? AMBIGUOUS_PATH : { matches: matchesAt(sites, read) };
  },
  show: showFields,
};
