// What applies to one sandbox: its namespace's targets that select it, and the platform's shared apps and floors.
import { memoize } from "../../memoize.ts";
import { type ClusterConfig, type ClusterTarget, isShared, type TargetConfig } from "../model/config.ts";
import { selects } from "../model/selector.ts";
import { type Claim, indexTargets, NO_CLAIMS, nameOf, type PolicySet } from "./policy-set.ts";

type Labels = Record<string, string>;
type Platform = Pick<ClusterConfig, "floors" | "sharedApps">;

/** A namespace's pods can have any number of combinations of labels. */
const MAX_SELECTIONS = 64;

export const selecting = (targets: ClusterTarget[] | undefined, namespace: Labels): ClusterTarget[] =>
  targets?.filter(({ namespaceSelector }) => selects(namespaceSelector, namespace)) ?? [];

/**
 * A namespace is compiled after the cluster, and its tenant can make that slow. So all that counts of its copy of a
 * shared app is what the tenant has added, and a change of the platform's holds at once.
 */
function upToDate(copy: TargetConfig, apps: ClusterTarget[], floors: ClusterTarget[]): TargetConfig[] {
  const app = apps.find(({ name }) => name === copy.name);
  if (!app) return [];
  const missing = app.requiredPolicies?.find((name) => !floors.some((any) => any.name === name && !any.observes));
  const closed = app.closed ?? copy.closed ?? (missing && `its required ClusterActionPolicy "${missing}" is missing`);
  if (closed) return [{ ...app, closed, credential: { state: "none" } }];
  return [{ ...app, policies: [...app.policies, ...copy.policies.filter(({ tightens }) => tightens)] }];
}

/** The targets of every sandbox of a namespace, whichever pods they select. Floors are in `config.targets` too. */
export function withPlatform(policySet: PolicySet, cluster: Platform): PolicySet {
  const { config } = policySet;
  const floors = selecting(cluster.floors, config.labels);
  if (floors.length === 0 && !config.targets.some(isShared)) return policySet;
  const apps = selecting(cluster.sharedApps, config.labels);
  const targets = [...config.targets.flatMap((any) => (isShared(any) ? upToDate(any, apps, floors) : any)), ...floors];
  const hostless = floors.find(({ urls }) => urls.length === 0);
  const closed =
    config.closed ??
    (hostless && `${nameOf(hostless)} is invalid or lacks its shared app, and so does not say which hosts it covers`);
  return { config: { ...config, targets, closed }, ...indexTargets(targets) };
}

const withoutSelector = memoize((target: TargetConfig) =>
  target.podSelector ? { ...target, podSelector: undefined } : target,
);

/** Sandboxes that the same targets select share one policy set, and what is cached under it. */
function selectorOf(whole: PolicySet): (labels: Labels) => PolicySet {
  const { config } = whole;
  if (!config.targets.some(({ podSelector }) => podSelector)) return () => whole;
  const known = new Map<string, PolicySet>();
  return memoize((labels) => {
    const selected = config.targets.map(({ podSelector }) => selects(podSelector, labels));
    const key = selected.join();
    const targets = config.targets.filter((_, index) => selected[index]).map(withoutSelector);
    const policySet = known.get(key) ?? { config: { ...config, targets }, ...indexTargets(targets) };
    if (known.size < MAX_SELECTIONS) known.set(key, policySet);
    return policySet;
  });
}

const selectors = new WeakMap<PolicySet, { cluster: Platform; select: (labels: Labels) => PolicySet }>();

export function policySetFor(namespace: PolicySet, cluster: Platform, labels: Labels): PolicySet {
  let known = selectors.get(namespace);
  if (known?.cluster !== cluster) {
    known = { cluster, select: selectorOf(withPlatform(namespace, cluster)) };
    selectors.set(namespace, known);
  }
  return known.select(labels);
}

const sharedAmong = memoize((claims: Claim[]) => claims.filter(({ target }) => isShared(target)));

/** Without anything that a tenant has written, but for its policies on shared apps. */
export const onlyShared = memoize(
  (all: PolicySet): PolicySet => ({ ...all, claims: (endpoint) => sharedAmong(all.claims(endpoint)) }),
);

export const onlyFloors = memoize((all: PolicySet): PolicySet => ({ ...all, claims: () => NO_CLAIMS }));
