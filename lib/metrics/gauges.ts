// The state of a process, in the same terms for both roles and for local mode.
import type { Kube } from "../kube/kube.ts";
import type { Roots } from "../pki/roots.ts";
import type { Finding } from "../policy/model/problem.ts";
import type { Metrics, Samples } from "./metrics.ts";

export function measureReadiness(metrics: Metrics, isReady: () => boolean): void {
  metrics.gauge("ready", "1 while /readyz answers 200.", () => Number(isReady()));
}

export function measureLeader(metrics: Metrics, leads: () => boolean): void {
  metrics.gauge("leader", "1 on the operator that runs the controllers.", () => Number(leads()));
}

export function measureAuthority(metrics: Metrics, roots: () => Roots): void {
  const help = "When the newest CA certificate ends, in seconds since 1970.";
  metrics.gauge("ca_expiry_timestamp_seconds", help, () => +roots().newest.authority.notAfter / 1000);
}

export function measureWatches(metrics: Metrics, { watches }: Pick<Kube, "watches">): void {
  function read(): Samples {
    const worst = new Map<string, number>();
    for (const watch of watches) worst.set(watch.resource, Math.max(worst.get(watch.resource) ?? 0, watch.deadMs()));
    return [...worst].map(([resource, ms]) => [{ resource }, ms / 1000]);
  }
  metrics.gauge("watch_stale_seconds", "For how long a watch has been dead; 0 while it works.", read, ["resource"]);
}

const SEVERITIES: Finding["severity"][] = ["invalid", "waiting", "notice"];

export function measureFaults(metrics: Metrics, severities: () => Finding["severity"][]): void {
  function read(): Samples {
    const all = severities();
    return SEVERITIES.map((severity) => [{ severity }, all.filter((one) => one === severity).length]);
  }
  metrics.gauge("configuration_faults", "What is wrong in the configuration now.", read, ["severity"]);
}

/** What the leader's controllers report of each scope that they compile. */
export type FaultReport = (scope: string, problems: Pick<Finding, "severity">[], unpublished: boolean) => void;

/** Call the result at the start of each term, with the signal that ends it. */
export function measureLeadership(metrics: Metrics): (term: AbortSignal) => FaultReport {
  type Scopes = Map<string, { severities: Finding["severity"][]; unpublished: boolean }>;
  let latest: { term: AbortSignal; scopes: Scopes } | undefined;
  const leading = (): Scopes | undefined => (latest?.term.aborted ? undefined : latest?.scopes);
  measureLeader(metrics, () => leading() !== undefined);
  measureFaults(metrics, () => [...(leading()?.values() ?? [])].flatMap(({ severities }) => severities));
  metrics.gauge(
    "configuration_unpublished",
    "Namespaces whose compiled configuration the operator cannot write. The cluster's counts as one.",
    () => [...(leading()?.values() ?? [])].filter(({ unpublished }) => unpublished).length,
  );
  return (term) => {
    const scopes: Scopes = new Map();
    latest = { term, scopes };
    return (scope, problems, unpublished) => {
      if (problems.length === 0 && !unpublished) scopes.delete(scope);
      else scopes.set(scope, { severities: problems.map(({ severity }) => severity), unpublished });
    };
  };
}
