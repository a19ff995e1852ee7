// What a request's method and path say that it does.
import { type ActionRoute, findRoutes, type Hit, type RouteIndex } from "../../match/route-index.ts";
import type { Protocol } from "../protocol.ts";

const CUSTOM_VERB = /:[a-z][A-Za-z]{2,}$/;

export function restHits({ rest, matching }: RouteIndex, host: string, parts: string[]): Hit<ActionRoute>[] {
  const hits = findRoutes(rest, host, parts, matching);
  if (!matching.verbs || !CUSTOM_VERB.test(parts.at(-1) ?? "")) return hits;
  const swallows = ({ route: { path } }: Hit<ActionRoute>): boolean =>
    !path.rest && path.segments.at(-1)?.parameter !== undefined && path.segments.at(-1)?.suffix === "";
  const named = hits.some((hit) => hit.exact && !swallows(hit) && !hit.route.path.rest);
  return hits.flatMap((hit) => (!swallows(hit) ? hit : named ? [] : { ...hit, exact: false }));
}

export const rest: Protocol = {
  classify({ request, routes, paths }) {
    for (const { parts, readings } of paths) {
      const hits = restHits(routes, request.origin.host, parts);
      for (const reading of readings) {
        const { method } = reading;
        for (const { route, params, exact } of hits) {
          reading.routed ||= exact && !route.path.rest;
          const sameMethod = route.methods?.includes(method) ?? true;
          // Most frameworks answer HEAD by running the GET handler.
          if (!sameMethod && !(method === "HEAD" && route.methods?.includes("GET"))) continue;
          const unclear = route.batch ? { why: "it is a batch of other requests", might: routes.actions } : undefined;
          const match = { action: route.action, method, params, route: route.path.text, unclear, when: route.when };
          reading.matches.push(match);
          // A lenient match may make the verdict stricter, never weaker: a strict origin would not take it.
          if (sameMethod && exact) reading.exact.push(match);
        }
      }
    }
    return undefined;
  },
};
