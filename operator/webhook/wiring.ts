import type { V1ResourceRequirements, V1VolumeMount } from "@kubernetes/client-node";
import type { Mode } from "../../lib/kube/pod.ts";
import { TRUST_CONFIG_MAP, TRUST_DIR } from "../../lib/sandbox/wiring.ts";
import type { LimitRangeItem } from "./sizing.ts";

/** The chart's `sandboxes` values. */
export interface SandboxSettings {
  mode: Mode;
  image: string;
  imagePullPolicy: string;
  imagePullSecrets: { name: string }[];
  /** Carried by the sidecar besides 80 and 443. */
  ports: number[];
  /** Where images keep their system's trust bundle. */
  trustPaths: string[];
  initResources: V1ResourceRequirements;
  sidecarResources: V1ResourceRequirements;
}

export interface Wiring {
  settings: SandboxSettings;
  mode: Mode;
  /** The proxy Service's cluster addresses. */
  gates: string[];
  /** The newest root's. Absent if the sandbox is not to trust the CA. */
  generation?: number;
  environment: Record<string, string>;
  /** The entries of the namespace's LimitRanges. */
  ranges?: LimitRangeItem[];
  /** Whether replicas of two versions run. */
  upgrading?: boolean;
}

export const TRUST_MOUNT: V1VolumeMount = { name: TRUST_CONFIG_MAP, mountPath: TRUST_DIR, readOnly: true };
