// A gate with three sandboxes: a greedy one, its sibling in the same namespace, and another tenant's.
import { Metrics } from "../../../lib/metrics/metrics.ts";
import { send } from "../../support/client.ts";
import { sandbox, startGate } from "../../support/gate.ts";
import { startOrigin } from "../../support/origin.ts";

export const [GREEDY, SIBLING, NEIGHBOUR] = ["127.0.0.1", "127.0.0.2", "127.0.0.3"];
export const KIB = 1024;
export const MIB = 1024 * KIB;

export const forBothTeams = (resources) =>
  resources.flatMap((any) =>
    any.metadata.namespace ? [any, { ...any, metadata: { ...any.metadata, namespace: "team-b" } }] : [any],
  );

/** The origin leaves a request for a path with "hold" unanswered, in `held`. */
export async function startCrowd(resources, { answer, originOptions, ...options } = {}) {
  const held = [];
  const usual = ({ url }, response) => (url.includes("hold") ? held.push(response) : response.end("ok"));
  const origin = await startOrigin(answer ?? usual, originOptions);
  const metrics = new Metrics();
  const origins = Object.fromEntries(["api.shop.test", "mcp.crm.test", "a.test"].map((host) => [host, origin]));
  const gate = await startGate(forBothTeams(resources), { origins, metrics, ...options });
  gate.sandboxes.put(sandbox({ id: "sibling", addresses: [SIBLING] }));
  gate.sandboxes.put(sandbox({ id: "neighbour", namespace: "team-b", addresses: [NEIGHBOUR] }));
  const refusals = async () => {
    const { values } = await metrics.registry.getSingleMetric("tidegate_limit_refusals_total").get();
    return Object.fromEntries(
      values.flatMap(({ labels, value }) => (value ? [[`${labels.limit} ${labels.scope}`, value]] : [])),
    );
  };
  return {
    gate,
    origin,
    held,
    refusals,
    inUse: (limit) => gate.plane.limits.held[limit].total,
    read: (from, options) => send(gate, "https://api.shop.test/v1/orders/1", { from, ...options }),
  };
}

export const times = (count, make) => Promise.all(Array.from({ length: count }, (_, index) => make(index)));

export const LIMITED = { status: 429, error: "rate_limited" };
