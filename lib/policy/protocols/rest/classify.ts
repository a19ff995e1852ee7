// What a request's method and path say that it does.
import { type Header, valuesOf } from "../../../http/headers.ts";
import type { Params } from "../../match/route.ts";
import { type ActionRoute, findRoutes, type Hit, type RouteIndex } from "../../match/route-index.ts";
import type { Protocol } from "../protocol.ts";

const CUSTOM_VERB = /:[a-z][A-Za-z]{2,}$/;

export function restHits(
  { rest, matching }: RouteIndex,
  host: string,
  parts: string[],
  isWanted?: (route: ActionRoute) => boolean,
): Hit<ActionRoute>[] {
  const hits = findRoutes(rest, host, parts, matching, isWanted);
  if (!matching.verbs || !CUSTOM_VERB.test(parts.at(-1) ?? "")) return hits;
  const swallows = ({ route: { path } }: Hit<ActionRoute>): boolean =>
    !path.rest && path.segments.at(-1)?.parameter !== undefined && path.segments.at(-1)?.suffix === "";
  const named = hits.some((hit) => hit.exact && !swallows(hit) && !hit.route.path.rest);
  return hits.flatMap((hit) => (!swallows(hit) ? hit : named ? [] : { ...hit, exact: false }));
}

/** Most frameworks answer HEAD by running the GET handler. */
const takes = ({ methods }: ActionRoute, method: string): boolean =>
  !methods || methods.includes(method) || (method === "HEAD" && methods.includes("GET"));

function withHeaders(params: Params, named: Record<string, string>, headers: Header[]): Params {
  const more = Object.entries(named).map(([param, name]) => [param, valuesOf(headers, name).join()] as const);
  return new Map([...params, ...more]);
}

export const rest: Protocol = {
  classify({ request, routes, paths }) {
    for (const { parts, readings } of paths) {
      // An open-ended route says nothing about a request with another method.
      const hits = restHits(
        routes,
        request.origin.host,
        parts,
        (route) => !route.path.rest || readings.some(({ method }) => takes(route, method)),
      );
      for (const reading of readings) {
        const { method } = reading;
        for (const { route, params: inPath, exact } of hits) {
          reading.routed ||= exact && !route.path.rest;
          if (!takes(route, method)) continue;
          const unclear = route.batch ? { why: "it is a batch of other requests", might: routes.actions } : undefined;
          const { action, when, sideEffect, headerParams } = route;
          const params = headerParams ? withHeaders(inPath, headerParams, request.headers) : inPath;
          const match = { action, method, params, route: route.path.text, unclear, when, sideEffect };
          reading.matches.push(match);
          // A lenient match may make the verdict stricter, never weaker: a strict origin would not take it.
          if (exact && !sideEffect && (route.methods?.includes(method) ?? true)) reading.exact.push(match);
        }
      }
    }
    return undefined;
  },
};
