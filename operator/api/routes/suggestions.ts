import type { FastifyInstance } from "fastify";
import { tallyDecisions } from "../../../lib/history/decisions.ts";
import { type Suggestions, suggest } from "../../../lib/history/suggest.ts";
import { withoutPlatformDetails } from "../../../lib/history/suggest-egress.ts";
import { COUNTS, readTallies } from "../../../lib/history/tallies.ts";
import { route } from "../route.ts";
import { matching, object } from "../schema.ts";
import { BOOLEAN, INSTANT, INTEGER, listOf, orNull, POLICY, STRING, shape, TARGET_REF } from "../shapes.ts";
import { requireConfig } from "./targets.ts";
import type { UserOptions } from "./user-target.ts";

const THRESHOLD = matching("^[1-9][0-9]{0,8}$", "a whole number above zero");
const DEFAULT_THRESHOLD = 5;

const evidence = shape({
  ...Object.fromEntries(COUNTS.map((count) => [count, INTEGER])),
  first: INSTANT,
  last: INSTANT,
});
const ofEgressPolicy = (what: string): object => ({ type: "object", description: `${what}, as in an EgressPolicy` });

const ACTION = shape({ action: STRING, policy: orNull(POLICY), why: STRING, evidence });
const HOST = shape(
  { destination: STRING, allow: listOf(ofEgressPolicy("An allow rule")), evidence },
  { internal: ofEgressPolicy("An internal entry"), deny: STRING, why: STRING },
);
const SUGGESTIONS = shape({
  namespace: STRING,
  policies: listOf(shape({ name: STRING, targetRef: shape(TARGET_REF), actions: listOf(ACTION) })),
  egress: orNull(
    shape(
      {
        name: STRING,
        narrows: STRING,
        takesOver: BOOLEAN,
        settings: ofEgressPolicy("The other fields of the spec"),
        hosts: listOf(HOST),
        kept: listOf(ofEgressPolicy("An allow rule")),
      },
      { incomplete: BOOLEAN },
    ),
  ),
});

export function suggestionRoutes(app: FastifyInstance, { store, configOf, sandboxes }: UserOptions): void {
  route<{ Querystring: { threshold?: string } }>(app, "GET", "/suggestions", {
    summary: "Propose rules and an allow list from the namespace's history, each with its evidence",
    description:
      "`threshold` is how many decisions by people turn an ASK into ALWAYS or DENY, 5 by default. Only a caller who may get `egresspolicies` is shown the present policy's `deny`, `privateMCP` and secrets' names. For another, `egress` is `incomplete` if there are any, and must not be applied.",
    config: { permission: { verb: "list", resource: "audit" } },
    querystring: object({ threshold: THRESHOLD }),
    response: { 200: SUGGESTIONS },
    async handler({ tenant, query, caller }): Promise<Suggestions> {
      const config = requireConfig(configOf, tenant);
      await tallyDecisions(store, tenant.uid);
      const tallies = await readTallies(store.db, tenant.uid);
      const all = suggest(() => sandboxes.cluster(), config, tallies, Number(query.threshold ?? DEFAULT_THRESHOLD));
      if (!all.egress || (await caller.may({ namespace: "", verb: "get", resource: "egresspolicies" }))) return all;
      return { ...all, egress: withoutPlatformDetails(all.egress) };
    },
  });
}
