// The platform's shared apps and floors. They are compiled once, and each namespace's labels pick from them.
import type { ClusterActionPolicy } from "../../../crds/cluster-action-policy.ts";
import type { ClusterExternalApp } from "../../../crds/cluster-external-app.ts";
import { withProvided } from "../match/catalog.ts";
import type { ClusterTarget } from "../model/config.ts";
import { suggestion } from "../model/nearest.ts";
import { isInvalid, type Problem, type Report, reporter } from "../model/problem.ts";
import { asAuditOnly } from "./audit-only.ts";
import { byName, INVALID, sealed } from "./namespace.ts";
import { reportOverlaps, yieldOtherHosts } from "./overlap.ts";
import { checkPasted } from "./pasted.ts";
import { compilePolicy } from "./policy.ts";
import { compileApp, type Sources } from "./target.ts";

export interface PlatformInput {
  sharedApps?: ClusterExternalApp[];
  floors?: ClusterActionPolicy[];
}

/** Says whether the cluster's configuration has room for it, and reports if not. */
type Fits = (compiled: object, report: Report) => boolean;

const EVERYTHING = "every request from the namespaces that this selects";

function compileShared(app: ClusterExternalApp, sources: Sources, fits: Fits, problems: Problem[]): ClusterTarget {
  const { kind, metadata, spec } = app;
  const { namespaceSelector, requiredPolicies, rules, enabled } = spec;
  const own: Problem[] = [];
  const report = reporter(own, app);
  const target = { ...compileApp(app, sources, report), namespaceSelector, requiredPolicies };
  checkPasted({ ...spec, rules: undefined }, report);
  // Against a broken catalog, every rule would look wrong too.
  if (rules && !own.some(isInvalid)) {
    const policy = { metadata: { name: `${kind}/${metadata.name}` }, spec: { rules, mode: "Enforce" as const } };
    target.policies.push(compilePolicy(policy, withProvided(target), report));
  }
  const served = !own.some(isInvalid) && (!enabled || fits(target, report));
  problems.push(...own.filter((problem) => enabled || isInvalid(problem)));
  return served ? target : sealed({ ...target, closed: INVALID });
}

type Catalogued = Pick<
  ClusterTarget,
  "displayName" | "urls" | "provider" | "actions" | "lookups" | "usage" | "matching" | "closed"
>;

/** The URLs and actions that a floor judges by. A shared app that is disabled still has them, and a missing one has none. */
function catalogFor({ metadata, spec }: ClusterActionPolicy, apps: ClusterTarget[], report: Report): Catalogued {
  const { provider, sharedApp = "", urls, parameters } = spec;
  if (provider !== undefined) {
    const app = { metadata, spec: { provider, urls, parameters, enabled: true, perUser: false } };
    // It has no credential, and is told nothing of one.
    const faults: Report = (finding) => isInvalid(finding) && report(finding);
    return compileApp({ ...app, kind: "ExternalApp" }, { secrets: new Map(), cluster: {} }, faults);
  }
  const app = apps.find(({ name }) => name === sharedApp);
  const path = ["spec", "sharedApp"];
  if (!app) {
    const names = apps.map(({ name }) => name);
    const message = `there is no ClusterExternalApp "${sharedApp}", so ${EVERYTHING} is denied${suggestion(sharedApp, names) || "; create it"}`;
    report({ severity: "waiting", reason: "TargetMissing", path, message });
    return { displayName: sharedApp, urls: [], actions: [], closed: INVALID };
  }
  if (app.closed) {
    const which = app.urls.length > 0 ? "every request to its URLs" : EVERYTHING;
    const message = `${which} is denied until ClusterExternalApp "${sharedApp}" is mended`;
    report({ severity: "waiting", reason: "TargetInvalid", path, message });
  }
  return app;
}

function compileFloor(
  floor: ClusterActionPolicy,
  apps: ClusterTarget[],
  fits: Fits,
  problems: Problem[],
): ClusterTarget[] {
  const { kind, metadata, spec } = floor;
  const own: Problem[] = [];
  const report = reporter(own, floor);
  const observes = spec.mode === "Audit";
  const done = (targets: ClusterTarget[]): ClusterTarget[] => {
    problems.push(...(observes ? own.map(asAuditOnly) : own));
    return targets;
  };
  const catalog = catalogFor(floor, apps, report);
  const { displayName, urls, provider, actions, lookups, usage, matching } = catalog;
  const target: ClusterTarget = {
    ...{ kind, name: metadata.name, namespaceSelector: spec.namespaceSelector, observes: observes || undefined },
    ...{ displayName, urls, provider, actions, lookups, usage, matching },
    ...{ policies: [], credential: { state: "none" }, env: [] },
  };
  if (!catalog.closed && !own.some(isInvalid)) {
    // No namespace's policy has a slash in its name, so none can share this one's labels or its counts.
    const policy = { metadata: { name: `${kind}/${metadata.name}` }, spec };
    target.policies.push(compilePolicy(policy, withProvided(target), report));
  }
  if (!catalog.closed && !own.some(isInvalid) && fits(target, report)) return done([target]);
  return done(observes ? [] : [sealed({ ...target, closed: INVALID })]);
}

function checkRequired({ requiredPolicies = [] }: ClusterTarget, floors: ClusterTarget[], report: Report): void {
  for (const [index, name] of requiredPolicies.entries()) {
    if (floors.some((floor) => floor.name === name && !floor.observes)) continue;
    const message = `every request is denied until there is an enforced ClusterActionPolicy "${name}"`;
    report({ severity: "waiting", reason: "PolicyMissing", path: ["spec", "requiredPolicies", index], message });
  }
}

export function compilePlatform(
  input: PlatformInput,
  sources: Sources,
  fits: Fits,
  problems: Problem[],
): { sharedApps: ClusterTarget[]; floors: ClusterTarget[] } {
  const apps = byName(input.sharedApps ?? []).map((app) => ({
    enabled: app.spec.enabled,
    target: compileShared(app, sources, fits, problems),
    report: reporter(problems, app),
  }));
  const all = apps.map(({ target }) => target);
  const floors = byName(input.floors ?? []).flatMap((floor) => compileFloor(floor, all, fits, problems));
  const enabled = apps.filter((app) => app.enabled);
  yieldOtherHosts(enabled);
  reportOverlaps(enabled);
  for (const { target, report } of enabled) checkRequired(target, floors, report);
  return { sharedApps: enabled.map(({ target }) => target), floors };
}
