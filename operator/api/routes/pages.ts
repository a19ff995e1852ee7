import { fastifyStatic } from "@fastify/static";
import type { FastifyInstance } from "fastify";
import { packageFile } from "../../../lib/package.ts";
import { ApiError } from "../errors.ts";

/** Where the build puts the console. */
const root = packageFile("dist/operator/console");

export function pageRoutes(app: FastifyInstance): void {
  // An asset's name holds a hash of its content.
  app.register(fastifyStatic, { root: `${root}/assets`, prefix: "/assets/", immutable: true, maxAge: "1y" });
  app.get("/", (_, reply) => reply.sendFile("index.html", root, { cacheControl: false }));

  // The console routes its other pages itself.
  app.setNotFoundHandler(({ method, url, headers }, reply) => {
    if (method !== "GET" || !headers.accept?.includes("text/html") || /^\/(v1|auth|assets)\b/.test(url))
      throw new ApiError("not_found", `There is no route for ${method} ${url}.`);
    return reply.sendFile("index.html", root, { cacheControl: false });
  });
}
