// An app's routes in a tree of path segments, so that a lookup costs the same however many there are.
import type { Action, GraphqlMatch, Matching } from "../../../crds/external-app.ts";
import { canonicalPattern } from "../../destination/host.ts";
import { type Condition, parseCondition } from "../cel/condition.ts";
import type { CompiledMatch } from "../model/config.ts";
import { lenientForms, matchLeniently, matchRoute, type Params, type PathRoute, parseRoute } from "./route.ts";

interface Place {
  host?: string;
  path: PathRoute;
}

export interface ActionRoute
  extends Place,
    Pick<CompiledMatch, "methods" | "git" | "batch" | "websocket" | "graphql" | "sideEffect" | "headerParams"> {
  action: Action;
  when?: Condition;
}

/** All the GraphQL matches that share a host and a path. */
export interface GraphqlRoute extends Place {
  /** By `fieldKey`. */
  fields: Map<string, (GraphqlMatch & Pick<ActionRoute, "action" | "methods" | "when" | "sideEffect">)[]>;
  /** The keys in `fields` that are not of root fields. */
  deep: Set<string>;
  actions: Action[];
}

export interface Hit<Route> {
  route: Route;
  params: Params;
  /** False if only a lenient origin would take the path for this route. */
  exact: boolean;
}

interface Tree<Route> {
  literals: Map<string, Tree<Route>>;
  parameter?: Tree<Route>;
  /** The routes that end here, and those that go on with a {name...}. */
  ending: Route[];
  open: Route[];
}

export interface RouteIndex {
  actions: Action[];
  matching: Matching;
  /** Every method that a route names. */
  methods: string[];
  rest: Tree<ActionRoute>;
  graphql?: Tree<GraphqlRoute>;
  /** The routes in `graphql`, by host and path. */
  endpoints: ReadonlyMap<string, GraphqlRoute>;
  /** By the repository's path. */
  git?: Tree<ActionRoute>;
  /** Where a WebSocket's messages are judged: each `websocket` match, and each GraphQL subscription. */
  sockets?: Tree<ActionRoute>;
}

export const fieldKey = ({ operation, field }: GraphqlMatch): string => `${operation} ${field.toLowerCase()}`;

export function withoutSuffix(path: string, { suffixes }: Matching): string {
  const suffix = suffixes?.find((any) => path.endsWith(any) && !path.endsWith(`/${any}`));
  return suffix ? path.slice(0, -suffix.length) : path;
}

/** Of `base`, only the nodes that lead to a new route are copied. */
function treeOf<Route extends Place>(routes: Route[], base?: Tree<Route>): Tree<Route> {
  const fresh = new Set<Tree<Route>>();
  const own = (node?: Tree<Route>): Tree<Route> => {
    if (node && fresh.has(node)) return node;
    const { literals, parameter, ending = [], open = [] } = node ?? {};
    const copy = { literals: new Map(literals), parameter, ending: [...ending], open: [...open] };
    fresh.add(copy);
    return copy;
  };
  const root = own(base);
  for (const route of routes) {
    let node = root;
    for (const { prefix, parameter } of route.path.segments) {
      const next = own(parameter ? node.parameter : node.literals.get(prefix.toLowerCase()));
      if (parameter) node.parameter = next;
      else node.literals.set(prefix.toLowerCase(), next);
      node = next;
    }
    (route.path.rest ? node.open : node.ending).push(route);
  }
  return root;
}

/** Throws on a match that `checkMatch` refuses. The result is never changed, so targets can share and extend it. */
export function indexRoutes(actions: Action[], matching: Matching = {}, base?: RouteIndex): RouteIndex {
  const routes: ActionRoute[] = [];
  const sockets: ActionRoute[] = [];
  const endpoints = new Map(base?.endpoints);
  for (const action of actions) {
    for (const { graphql, methods, git, batch, websocket, sideEffect, ...written } of action.match as CompiledMatch[]) {
      const path = parseRoute(git ? written.path : withoutSuffix(written.path, matching));
      if (typeof path === "string") throw new Error(path);
      const when = written.when === undefined ? undefined : parseCondition(written.when);
      if (typeof when === "string") throw new Error(when);
      const host = written.host && canonicalPattern(written.host);
      if (websocket || graphql?.operation === "subscription")
        sockets.push({ action, host, path, when, websocket, graphql });
      if (websocket) continue;
      if (!graphql) {
        routes.push({ action, host, path, methods, git, batch, when, sideEffect, headerParams: written.headerParams });
        continue;
      }
      const key = `${host} ${written.path}`;
      let endpoint = endpoints.get(key);
      if (!endpoint || endpoint === base?.endpoints.get(key)) {
        const { fields, deep, actions: known = [] } = endpoint ?? {};
        endpoint = { host, path, fields: new Map(fields), deep: new Set(deep), actions: [...known] };
      }
      endpoints.set(key, endpoint);
      const { fields } = endpoint;
      fields.set(fieldKey(graphql), [
        ...(fields.get(fieldKey(graphql)) ?? []),
        { ...graphql, action, methods, when, sideEffect },
      ]);
      if (graphql.operation === "nested" || graphql.operation === "aliased") endpoint.deep.add(fieldKey(graphql));
      if (endpoint.actions.at(-1) !== action) endpoint.actions.push(action);
    }
  }
  const repositories = routes.filter(({ git }) => git);
  return {
    actions: [...(base?.actions ?? []), ...actions],
    matching,
    endpoints,
    methods: [...new Set([...(base?.methods ?? []), ...routes.flatMap(({ methods }) => methods ?? [])])],
    rest: treeOf(
      routes.filter(({ git }) => !git),
      base?.rest,
    ),
    graphql: endpoints.size > 0 ? treeOf([...endpoints.values()]) : undefined,
    git: repositories.length > 0 ? treeOf(repositories, base?.git) : base?.git,
    sockets: sockets.length > 0 ? treeOf(sockets, base?.sockets) : base?.sockets,
  };
}

/** Says whether a slash after the path would lead to more routes. */
function gather<Route>(node: Tree<Route> | undefined, parts: string[], depth: number, found: Route[]): boolean {
  if (!node) return false;
  const part = parts[depth];
  for (const route of part === undefined ? node.ending : node.open) found.push(route);
  if (part === undefined) return node.literals.has("");
  const literal = node.literals.size > 0 && gather(node.literals.get(part.toLowerCase()), parts, depth + 1, found);
  return gather(node.parameter, parts, depth + 1, found) || literal;
}

/** Most paths leave most trees at their first segment. Only the last two can lose a format. */
function startsElsewhere<Route>({ literals, parameter, open }: Tree<Route>, parts: string[]): boolean {
  const first = parts.length > 2 && !parameter && open.length === 0 ? parts[0]?.toLowerCase() : undefined;
  return first !== undefined && !literals.has(first) && !literals.has(first.trim());
}

/** The routes that a path's segments match, exactly or as a lenient origin would. */
export function findRoutes<Route extends Place>(
  tree: Tree<Route>,
  host: string,
  parts: string[],
  { lowerCase = [] }: Matching,
  isWanted?: (route: Route) => boolean,
): Hit<Route>[] {
  if (startsElsewhere(tree, parts)) return [];
  let candidates: Route[] = [];
  const slashed = gather(tree, parts, 0, candidates);
  let forms = lenientForms(parts, slashed);
  if (forms.length > 1 || forms[0] !== parts) {
    forms = lenientForms(parts);
    for (const form of forms) gather(tree, form, 0, candidates);
    candidates = [...new Set(candidates)];
  }
  const hits: Hit<Route>[] = [];
  for (const route of candidates) {
    if ((route.host !== undefined && route.host !== host) || isWanted?.(route) === false) continue;
    const exact = matchRoute(route.path, parts);
    const params = exact ?? matchLeniently(route.path, forms);
    if (!params) continue;
    for (const name of lowerCase) {
      const value = params.get(name);
      if (value !== undefined) params.set(name, value.toLowerCase());
    }
    hits.push({ route, params, exact: exact !== undefined });
  }
  return hits;
}
