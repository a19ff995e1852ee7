import type { FastifyInstance } from "fastify";
import { ApiError } from "../errors.ts";

export function healthRoutes(app: FastifyInstance, ready: () => boolean): void {
  app.get("/healthz", async () => "ok\n");
  app.get("/readyz", async () => {
    if (!ready()) throw new ApiError("unavailable", "Tidegate is not ready.");
    return "ok\n";
  });
}
