import { Meter } from "../../../dataplane/metrics.ts";
import { measureAuthority, measureLeadership, measureReadiness, measureWatches } from "../../../lib/metrics/gauges.ts";
import { Metrics } from "../../../lib/metrics/metrics.ts";

/** The exposition of a process that is both roles. */
export function everyMetric() {
  const metrics = new Metrics().withProcess();
  new Meter(metrics, { sandboxes: { all: () => [] }, parkedRequests: { total: 0 } });
  measureReadiness(metrics, () => true);
  measureAuthority(metrics, () => ({ newest: { authority: { notAfter: new Date() } } }));
  measureWatches(metrics, { watches: new Set([{ resource: "pods", deadMs: () => 0 }]) });
  measureLeadership(metrics);
  return metrics.registry.metrics();
}
