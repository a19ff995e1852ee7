import { measureAuthority, measureFaults, measureLeader, measureReadiness } from "../../lib/metrics/gauges.ts";
import type { Metrics } from "../../lib/metrics/metrics.ts";
import { isError } from "../manifests/diagnostic.ts";
import type { Source } from "./source.ts";
import type { LocalTrust } from "./trust.ts";

/** `up` is both roles and its own leader, so the cluster's alerts and dashboard serve it too. */
export function measureLocally(metrics: Metrics, source: Source, trust: LocalTrust): void {
  measureReadiness(metrics, () => true);
  measureAuthority(metrics, trust.roots);
  measureLeader(metrics, () => true);
  measureFaults(metrics, () => source.plan().diagnostics.map((one) => (isError(one) ? "invalid" : "notice")));
}
