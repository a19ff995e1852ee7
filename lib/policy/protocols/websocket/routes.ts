import { type ActionRoute, findRoutes, type Hit } from "../../match/route-index.ts";
import type { Classifying } from "../protocol.ts";

/** The routes by which a WebSocket's messages are judged, under some or all readings of its path. */
export function socketHits({ request, routes, paths }: Classifying, among = paths): Hit<ActionRoute>[] {
  const { sockets, matching } = routes;
  if (!request.upgrade || !sockets) return [];
  return among.flatMap(({ parts }) => findRoutes(sockets, request.origin.host, parts, matching));
}
