import type { FastifyInstance } from "fastify";
import type { Metrics } from "../../../lib/metrics/metrics.ts";
import { ApiError } from "../errors.ts";

export function healthRoutes(app: FastifyInstance, ready: () => boolean, metrics?: Metrics): void {
  const registry = metrics?.registry;
  if (registry)
    app.get("/metrics", async (_, reply) => reply.type(registry.contentType).send(await registry.metrics()));
  app.get("/healthz", async () => "ok\n");
  app.get("/readyz", async () => {
    if (!ready()) throw new ApiError("unavailable", "Tidegate is not ready.");
    return "ok\n";
  });
}
