import type { Kube } from "../../lib/kube/kube.ts";
import { Tenants } from "../../lib/kube/tenants.ts";
import { type Housekeeping, startHousekeeping, startSweeper } from "../../lib/maintenance/housekeeping.ts";
import type { FaultReport } from "../../lib/metrics/gauges.ts";
import type { Store } from "../../lib/store/store.ts";
import { type ConfigurationOptions, startConfiguration } from "./configuration.ts";
import { startNetworkPolicies } from "./network-policies.ts";
import { startPodEvents } from "./pod-events.ts";
import { startRetention } from "./retention.ts";
import { type RotationOptions, startRotation } from "./rotation.ts";
import { startSeeding } from "./seed.ts";
import { startStatus } from "./status.ts";
import { startTrustBundle } from "./trust-bundle.ts";

export interface ControllerOptions
  extends Omit<ConfigurationOptions, "tenants" | "report" | "compiled">,
    RotationOptions {
  podSelector: string;
  upstreamCa: string[];
  /** The providers whose managed app each tenant gets. */
  seedApps?: string[];
  store: Store;
  housekeeping: Housekeeping;
  faults?: FaultReport;
}

/** The leader's work. Each term starts from fresh caches, and everything stops when `term.signal` aborts. */
export function startControllers(term: Kube, options: ControllerOptions): void {
  const kube = { ...term, client: term.client.until(term.signal) };
  const { namespace, namespaceSelector, store } = options;
  const tenants = new Tenants(kube, namespaceSelector);
  const writeStatus = startStatus(kube, { namespace, db: store.db, outdated: (scope) => compileAgain(scope) });
  const report: typeof writeStatus = (scope, outcome) => {
    options.faults?.(scope, outcome.problems, outcome.unpublished !== undefined);
    writeStatus(scope, outcome);
  };
  const compiled = startPodEvents(kube, tenants, options.podSelector, store);
  const compileAgain = startConfiguration(kube, { ...options, tenants, report, compiled });
  startNetworkPolicies(kube, namespace, tenants);
  startTrustBundle(kube, tenants, options);
  startRotation(kube, options);
  startRetention(kube, namespace, tenants, store.db);
  startSeeding(kube, tenants, store.db, options.seedApps ?? []);

  kube.signal.addEventListener("abort", startSweeper(store));
  kube.signal.addEventListener("abort", startHousekeeping(store, options.housekeeping));
}
