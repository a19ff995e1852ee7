import type { FastifyInstance } from "fastify";
import type { Access } from "../access.ts";
import { object } from "../schema.ts";

export function namespaceRoutes(app: FastifyInstance, access: Access): void {
  app.get("/namespaces", { schema: { querystring: object({}) } }, async ({ caller }) => {
    const names = access.namespaces().map(({ name }) => name);
    const allowed = await Promise.all(
      names.map((namespace) => caller.may({ namespace, verb: "list", resource: "approvals" })),
    );
    const visible = names.filter((_, index) => allowed[index]).sort();
    return { items: visible.map((name) => ({ name })), next: null };
  });
}
