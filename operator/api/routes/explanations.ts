import type { FastifyInstance } from "fastify";
import { LABELS } from "../../../crds/names.ts";
import type { Parent } from "../../../lib/destination/parent.ts";
import { readPast } from "../../../lib/leases/histories.ts";
import { storedCounts } from "../../../lib/leases/stored-counts.ts";
import type { ClusterConfig, NamespaceConfig } from "../../../lib/policy/model/config.ts";
import type { Past } from "../../../lib/policy/model/history.ts";
import { covers, subjectOf } from "../../../lib/stops/stop.ts";
import { listStops } from "../../../lib/stops/stored-stops.ts";
import { ApiError } from "../errors.ts";
import { route } from "../route.ts";
import { NAME, object } from "../schema.ts";
import { BOOLEAN, listOf, mapOf, POLICY, STRING, shape } from "../shapes.ts";
import { requireConfig } from "./targets.ts";
import type { UserOptions } from "./user-target.ts";

/** Who would send a request. */
export interface Asking {
  user?: string;
  labels?: Record<string, string>;
  connected?: boolean;
  did?: string[];
}

/** Gives the explanation, or what is wrong with the request. It is the gate's own code, so the command line brings it. */
export type Explain = (
  configs: { cluster: ClusterConfig; namespace: NamespaceConfig; parent?: Parent },
  request: object,
  asking: Asking & { past?: Past },
) => Promise<object | string>;

const [OBJECT, REFS] = [{ type: "object" }, listOf(STRING)];
const REQUEST = object(
  {
    ...{ method: STRING, url: STRING, headers: listOf({ ...listOf(STRING), minItems: 2, maxItems: 2 }), data: STRING },
    ...{ tool: STRING, args: OBJECT, graphql: STRING, variables: OBJECT, message: STRING },
    ...{ push: REFS, force: REFS, delete: REFS, found: mapOf(STRING) },
  },
  ["method", "url"],
);

export function explanationRoutes(app: FastifyInstance, options: UserOptions & { explain?: Explain }): void {
  const { store, configOf, sandboxes, outbound, explain } = options;
  const counts = storedCounts(() => store);
  route<{ Body: Asking & { request: object; sandbox?: string } }>(app, "POST", "/explanations", {
    summary: "Give a request's verdict under the configuration in force. Nothing is sent",
    config: { permission: { verb: "create", resource: "explanations" }, load: "heavy" },
    body: object(
      {
        request: REQUEST,
        sandbox: NAME,
        user: NAME,
        labels: mapOf(STRING),
        connected: BOOLEAN,
        did: { ...REFS, maxItems: 64 },
      },
      ["request"],
    ),
    response: { 200: { ...shape({ policy: POLICY, why: STRING, namespace: STRING }), additionalProperties: true } },
    async handler({ tenant, body: { request, sandbox: id, ...asking } }) {
      if (!explain) throw new ApiError("not_found", "This gate explains nothing.");
      const configs = {
        cluster: sandboxes.cluster(),
        namespace: requireConfig(configOf, tenant),
        parent: outbound?.parent,
      };
      const named = subjectOf({ sandbox: id });
      const [sandbox, other] = id ? (await sandboxes.within(tenant.name)).filter((any) => covers(named, any)) : [];
      if (id && !sandbox) throw new ApiError("not_found", `The namespace ${tenant.name} has no sandbox ${id}.`);
      if (other) throw new ApiError("ambiguous_sandbox", `Several sandboxes have the id or name ${id}.`);
      const labels = { ...sandbox?.labels, ...asking.labels };
      // The label stands for any stop.
      const sender = { id: "", ...sandbox, user: asking.user ?? sandbox?.user };
      if ((await listStops(store.db, tenant.uid)).some((stop) => covers(stop, sender))) labels[LABELS.stop] = "true";
      const past = sandbox && (await readPast(counts, tenant.uid, sandbox));
      const answer = await explain(configs, request, { user: sandbox?.user, ...asking, labels, past });
      if (typeof answer === "string") throw new ApiError("bad_request", answer);
      return answer;
    },
  });
}
