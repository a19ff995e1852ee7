// What a request's method and path say that it does. GraphQL and git need its body as well.
import type { Action } from "../../../../crds/external-app.ts";
import type { RequestHead } from "../../../http/request.ts";
import type { Condition } from "../../cel/condition.ts";
import { ANY_METHOD } from "../../match/method-override.ts";
import type { Params } from "../../match/route.ts";
import {
  type ActionRoute,
  findRoutes,
  type GraphqlRoute,
  type Hit,
  type RouteIndex,
  withoutSuffix,
} from "../../match/route-index.ts";
import type { Unclear } from "../../rules/weigh.ts";
import type { RefUpdate } from "../git/push.ts";
import { findGitSite, type GitSite } from "../git/site.ts";
import type { RootField } from "../graphql/document.ts";

export const UNSPECIFIED = "unspecified";

/** One thing that a request might do. Without an action, it is `unspecified`. */
export interface Occurrence {
  action?: Action;
  method: string;
  params: Params;
  graphql?: RootField;
  git?: { repository: string; options?: string[] } & Partial<RefUpdate>;
  unclear?: Unclear;
  /** The match's own condition. The occurrence counts unless that is false. */
  when?: Condition;
  /** An `unspecified` does not count if the condition of one of these holds. */
  unless?: Occurrence[];
}

/** The occurrence that stands for no action, unless one of the exact matches is certain. */
export function unlessMatched(fallback: Occurrence, exact: Occurrence[]): Occurrence[] {
  return exact.some(({ when }) => !when) ? [] : [{ ...fallback, unless: exact }];
}

export interface GraphqlSite extends Hit<GraphqlRoute> {
  /** One object for all the sites of one path and method. */
  reading: { method: string };
}

/** The result of every reading of a request's head. */
export interface Located {
  occurrences: Occurrence[];
  graphql: GraphqlSite[];
  git: GitSite[];
}

const COMMON_METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"];
const CUSTOM_VERB = /:[a-z][A-Za-z]{2,}$/;
/** How many of a path's first segments are tried as a GraphQL endpoint. */
const MAX_MOUNT_DEPTH = 8;

function restHits({ rest, matching }: RouteIndex, host: string, parts: string[]): Hit<ActionRoute>[] {
  const hits = findRoutes(rest, host, parts, matching);
  if (!matching.verbs || !CUSTOM_VERB.test(parts.at(-1) ?? "")) return hits;
  const swallows = ({ route: { path } }: Hit<ActionRoute>): boolean =>
    !path.rest && path.segments.at(-1)?.parameter !== undefined && path.segments.at(-1)?.suffix === "";
  const named = hits.some((hit) => hit.exact && !swallows(hit) && !hit.route.path.rest);
  return hits.flatMap((hit) => (!swallows(hit) ? hit : named ? [] : { ...hit, exact: false }));
}

/** A GraphQL server that is mounted as middleware also answers every path below its own. */
function mountsAbove({ graphql, matching }: RouteIndex, host: string, parts: string[]): Hit<GraphqlRoute>[] {
  return parts
    .slice(1, MAX_MOUNT_DEPTH + 1)
    .flatMap((_, index) => (graphql ? findRoutes(graphql, host, parts.slice(0, index + 1), matching) : []));
}

function locateReading(index: RouteIndex, request: RequestHead, methods: string[], path: string, into: Located): void {
  const { host } = request.origin;
  const parts = withoutSuffix(path, index.matching).split("/").slice(1);
  const hits = restHits(index, host, parts);
  const endpoints = index.graphql ? findRoutes(index.graphql, host, parts, index.matching) : [];
  for (const method of methods) {
    const matched: Occurrence[] = [];
    for (const { route, params, exact } of hits) {
      const sameMethod = route.methods?.includes(method) ?? true;
      // Most frameworks answer HEAD by running the GET handler.
      if (!sameMethod && !(method === "HEAD" && route.methods?.includes("GET"))) continue;
      const unclear = route.batch ? { why: "it is a batch of other requests", might: index.actions } : undefined;
      const occurrence = { action: route.action, method, params, unclear, when: route.when };
      into.occurrences.push(occurrence);
      if (sameMethod && exact) matched.push(occurrence);
    }
    const git = index.git && findGitSite(index, request, method, path);
    if (git) into.git.push(git);
    const reading = { method };
    for (const hit of endpoints) into.graphql.push({ ...hit, reading });
    if (
      index.graphql &&
      endpoints.length === 0 &&
      !git &&
      !hits.some(({ exact, route }) => exact && !route.path.rest)
    ) {
      for (const hit of mountsAbove(index, host, parts)) into.graphql.push({ ...hit, reading, exact: false });
    }
    // A lenient match may make the verdict stricter, never weaker: a strict origin would not take it.
    if (git?.exact || endpoints.some(({ exact }) => exact)) continue;
    into.occurrences.push(...unlessMatched({ method, params: new Map() }, matched));
  }
}

/** Every route that any reading of the method and the path matches. */
export function locate(index: RouteIndex, request: RequestHead, methods: string[], paths: string[]): Located {
  const all = methods.includes(ANY_METHOD)
    ? [...new Set([...methods, ...COMMON_METHODS, ...index.methods])].filter((method) => method !== ANY_METHOD)
    : methods;
  const located: Located = { occurrences: [], graphql: [], git: [] };
  for (const path of paths) locateReading(index, request, all, path, located);
  return located;
}
