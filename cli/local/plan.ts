// What the gate should serve, given the files and the flags.
import { ANNOTATIONS, LABELS } from "../../crds/names.ts";
import { CATALOGS } from "../../lib/policy/match/catalog.ts";
import type { UrlPattern } from "../../lib/policy/model/config.ts";
import { type Sandbox, sandboxOf } from "../../lib/sandbox/sandbox.ts";
import { type Compiled, compileManifests, soleNamespace, stableUid } from "../manifests/compile.ts";
import { isFatal, throwErrors } from "../manifests/diagnostic.ts";
import type { Reading } from "../manifests/files.ts";
import { type Manifests, type PodManifest, parseManifests, resourceName } from "../manifests/load.ts";
import { type EnvSecret, withEnvSecrets } from "./env-secrets.ts";

export interface Plan extends Compiled {
  pods: Sandbox[];
  /** The namespace of the `local` sandbox, if there is one. */
  home?: string;
  assumesEgress: boolean;
  /** The files that hold at least one resource. */
  filesInUse: Set<string>;
  /** Where each resource is written. */
  places: Manifests["places"];
  /** The values that a reload must leave alone, each under its name in a message. */
  immutable: Map<string, unknown>;
}

export interface PlanSettings {
  namespace?: string;
  /** Served even if the files do not name them. */
  enabled?: string[];
  secrets: EnvSecret[];
  internalCidrs?: string[];
  registries?: UrlPattern[];
  /** Who the sandboxes are. With "either", the Pods if there are any. */
  sandboxes: "local" | "pods" | "either";
}

function podSandbox(pod: PodManifest): Sandbox[] {
  const { namespace, name, uid, annotations } = pod.metadata;
  const labels = { [LABELS.sandbox]: "true", ...pod.metadata.labels };
  if (labels[LABELS.sandbox] !== "true") return [];
  // A file can give a pod another user, which a cluster forbids. That makes it another sandbox.
  const metadata = {
    ...pod.metadata,
    labels,
    uid: stableUid("pod", namespace, name, uid, annotations?.[ANNOTATIONS.user]),
  };
  const sandbox = sandboxOf({ ...pod, metadata });
  return sandbox ? [sandbox] : [];
}

function* immutableFields({ apps, sharedApps, egressPolicies }: Manifests): Generator<[string, unknown]> {
  for (const { kind, metadata, spec } of egressPolicies)
    yield [`trustCA of the ${resourceName(kind, metadata)}`, spec.trustCA];
  for (const { kind, metadata, spec } of [...apps, ...sharedApps]) {
    // A misspelt provider only closes its app, and must be mendable.
    if (spec.provider === "custom" || CATALOGS.has(spec.provider))
      yield [`provider of the ${resourceName(kind, metadata)}`, spec.provider];
  }
}

/** Throws if the files are unreadable or invalid. What the compiler finds is in the plan, closed. */
export function makePlan({ files, errors }: Reading, settings: PlanSettings): Plan {
  const manifests = parseManifests(files, settings.namespace);
  throwErrors([...errors, ...manifests.errors.filter(isFatal)]);

  const local = settings.sandboxes === "local" || (settings.sandboxes === "either" && manifests.pods.length === 0);
  const findHome = (): string => settings.namespace ?? soleNamespace(manifests);
  const home = local ? findHome() : undefined;
  const secrets = withEnvSecrets(manifests.secrets, settings.secrets, findHome);
  return {
    ...compileManifests(
      { ...manifests, secrets },
      {
        namespaces: home ? [home] : (settings.enabled ?? []),
        internalCidrs: settings.internalCidrs,
        registries: settings.registries,
      },
    ),
    pods: local ? [] : manifests.pods.flatMap(podSandbox),
    home,
    assumesEgress: manifests.egressPolicies.length === 0,
    filesInUse: new Set([...manifests.places.values()].map((place) => place([]).file)),
    places: manifests.places,
    immutable: new Map(immutableFields(manifests)),
  };
}
