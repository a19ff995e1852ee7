import { Meter } from "../../../dataplane/gate/meter.ts";
import { Limits } from "../../../dataplane/limits/limits.ts";
import { sizesFor, thisMachine } from "../../../dataplane/limits/sizes.ts";
import { measureAuthority, measureLeadership, measureReadiness, measureWatches } from "../../../lib/metrics/gauges.ts";
import { Metrics } from "../../../lib/metrics/metrics.ts";

/** The exposition of a process that is both roles. */
export function everyMetric() {
  const metrics = new Metrics().withProcess();
  const sandboxes = { all: () => [] };
  new Meter(metrics, { sandboxes, limits: new Limits(sizesFor(thisMachine()), sandboxes, metrics) });
  measureReadiness(metrics, () => true);
  measureAuthority(metrics, () => ({ newest: { authority: { notAfter: new Date() } } }));
  measureWatches(metrics, { watches: new Set([{ resource: "pods", deadMs: () => 0 }]) });
  measureLeadership(metrics);
  return metrics.registry.metrics();
}
