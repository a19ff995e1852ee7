// What the webhook and `tidegate doctor` read of a Pod. A real one has more fields, which must be passed on.
import type { V1Container, V1EphemeralContainer, V1PodSpec, V1PodStatus } from "@kubernetes/client-node";
import { GROUP } from "../../crds/names.ts";
import type { KubeObject } from "./objects.ts";

/** On a namespace, the mode of its new sandboxes. On a pod, only the webhook sets it, and NetworkPolicies select by it. */
export const MODE_LABEL = `${GROUP}/mode`;
export const MODES = ["firewall", "restricted"] as const;
export type Mode = (typeof MODES)[number];

export const INIT = "tidegate-init";
export const SIDECAR = "tidegate-sidecar";

/** The chart's ports. */
export const PORTS = { proxy: 8080, socks: 1080, start: 8082, webhook: 9443 } as const;
export const PROXY_SERVICE = "tidegate-proxy";
export const WEBHOOK_SERVICE = "tidegate-webhook";

/** Meets the restricted Pod Security Standard. */
export const UNPRIVILEGED = {
  runAsNonRoot: true,
  runAsUser: 65532,
  runAsGroup: 65532,
  allowPrivilegeEscalation: false,
  readOnlyRootFilesystem: true,
  capabilities: { drop: ["ALL"] },
  seccompProfile: { type: "RuntimeDefault" },
};

export type Container = V1Container & Pick<V1EphemeralContainer, "targetContainerName">;

export interface FullPod extends KubeObject {
  metadata: KubeObject["metadata"] & { ownerReferences?: object[] };
  spec: V1PodSpec;
  status?: V1PodStatus;
}

export const isOurs = ({ name }: Container): boolean => name === INIT || name === SIDECAR;

export function containersOf({ spec }: FullPod): Container[] {
  return [...(spec.initContainers ?? []), ...spec.containers, ...(spec.ephemeralContainers ?? [])];
}

/** A pod that was made while the webhook did not apply has neither firewall nor start gate, whatever its labels say. */
export function wasAdmitted({ metadata, spec }: KubeObject & { spec?: { initContainers?: Container[] } }): boolean {
  const [first, second] = spec?.initContainers ?? [];
  const init = first?.name === SIDECAR ? second : first;
  return MODES.some((mode) => metadata.labels?.[MODE_LABEL] === mode) && init?.name === INIT;
}

export const hasEnded = ({ status }: Pick<FullPod, "status">): boolean =>
  ["Succeeded", "Failed"].includes(status?.phase ?? "");

/** Whether the firewall is up and the start gate has been passed. */
export function hasStarted({ status }: FullPod): boolean {
  return status?.initContainerStatuses?.find(({ name }) => name === INIT)?.state?.terminated?.exitCode === 0;
}

/** The webhook gives every container the same placeholders, so the first stands for all. */
export function variablesOf({ spec }: FullPod): string[] {
  return spec.containers[0]?.env?.map(({ name }) => name) ?? [];
}

/** What to tell of a pod that has only the variables `present`, if any of `wanted` is not among them. */
export function lackingPlaceholders(wanted: string[], present: string[]): string | undefined {
  const lacking = [...new Set(wanted)].filter((name) => !present.includes(name));
  if (lacking.length === 0) return undefined;
  const more = lacking.length > 5 ? ` and ${lacking.length - 5} more` : "";
  return `It lacks the placeholders ${lacking.slice(0, 5).join(", ")}${more}, which were configured after it was made. Create it again.`;
}
