import type { FastifyInstance, FastifySchema, RouteGenericInterface, RouteHandler, RouteOptions } from "fastify";

/** A route's schema, with its options and its handler beside it. */
interface Route<Types extends RouteGenericInterface> extends FastifySchema, Pick<RouteOptions, "config" | "bodyLimit"> {
  summary: string;
  handler: RouteHandler<Types>;
}

/** Adds a route that the OpenAPI document describes. */
export function route<Types extends RouteGenericInterface>(
  app: FastifyInstance,
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE",
  url: string,
  { config, bodyLimit, handler, ...schema }: Route<Types>,
): void {
  // Fastify cannot work out the type of a reply while `Types` is open.
  app.route({ method, url, config, bodyLimit, schema, handler: handler as RouteOptions["handler"] });
}
