// What the gate should serve, given the files and the flags.
import { ANNOTATIONS, LABELS } from "../../crds/names.ts";
import { type Sandbox, sandboxOf } from "../../lib/sandbox/sandbox.ts";
import { type Compiled, compileManifests, soleNamespace, stableUid } from "../manifests/compile.ts";
import { type Diagnostic, formatDiagnostic } from "../manifests/diagnostic.ts";
import type { Reading } from "../manifests/files.ts";
import { type PodManifest, parseManifests } from "../manifests/load.ts";
import { type EnvSecret, withEnvSecrets } from "./env-secrets.ts";

export interface Plan extends Compiled {
  pods: Sandbox[];
  /** The namespace of the `local` sandbox, if there is one. */
  home?: string;
  assumesEgress: boolean;
  /** The files that hold at least one resource. */
  filesInUse: Set<string>;
}

export interface PlanSettings {
  namespace?: string;
  /** Served even if the files do not name them. */
  enabled?: string[];
  secrets: EnvSecret[];
  internalCidrs?: string[];
  /** Who the sandboxes are. With "either", the Pods if there are any. */
  sandboxes: "local" | "pods" | "either";
}

export function refuse(errors: Diagnostic[]): void {
  if (errors.length > 0) throw new Error(["the manifests have errors", ...errors.map(formatDiagnostic)].join("\n"));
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

/** Throws if the files are unreadable or invalid. What the compiler finds is in the plan, closed. */
export function makePlan({ files, errors }: Reading, settings: PlanSettings): Plan {
  const manifests = parseManifests(files, settings.namespace);
  refuse([...errors, ...manifests.errors]);

  const local = settings.sandboxes === "local" || (settings.sandboxes === "either" && manifests.pods.length === 0);
  const findHome = (): string => settings.namespace ?? soleNamespace(manifests);
  const home = local ? findHome() : undefined;
  const secrets = withEnvSecrets(manifests.secrets, settings.secrets, findHome);
  return {
    ...compileManifests(
      { ...manifests, secrets },
      { namespaces: home ? [home] : (settings.enabled ?? []), internalCidrs: settings.internalCidrs },
    ),
    pods: local ? [] : manifests.pods.flatMap(podSandbox),
    home,
    assumesEgress: manifests.egressPolicies.length === 0,
    filesInUse: new Set([...manifests.places.values()].map((place) => place([]).file)),
  };
}
