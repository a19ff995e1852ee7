import type { FastifyInstance } from "fastify";
import { tallyDecisions } from "../../../lib/history/decisions.ts";
import { type Suggestions, suggest } from "../../../lib/history/suggest.ts";
import { readTallies } from "../../../lib/history/tallies.ts";
import { object } from "../schema.ts";
import { requireConfig } from "./targets.ts";
import type { UserOptions } from "./user-target.ts";

const THRESHOLD = { type: "string", pattern: "^[1-9][0-9]{0,8}$", description: "a whole number above zero" };
const DEFAULT_THRESHOLD = 5;

export function suggestionRoutes(app: FastifyInstance, { store, configOf, sandboxes }: UserOptions): void {
  app.get<{ Querystring: { threshold?: string } }>(
    "/suggestions",
    {
      config: { permission: { verb: "list", resource: "audit" } },
      schema: {
        summary: "Propose rules and an allow list from the namespace's history, each with its evidence",
        querystring: object({ threshold: THRESHOLD }),
      },
    },
    async ({ tenant, query }): Promise<Suggestions> => {
      const config = requireConfig(configOf, tenant);
      await tallyDecisions(store, tenant.uid);
      const tallies = await readTallies(store.db, tenant.uid);
      return suggest(() => sandboxes.cluster(), config, tallies, Number(query.threshold ?? DEFAULT_THRESHOLD));
    },
  );
}
