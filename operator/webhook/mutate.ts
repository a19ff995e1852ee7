// What makes a pod a sandbox. Pure, and a second pass changes nothing, because the API server may ask again.
import type { V1EnvVar, V1Volume, V1VolumeMount } from "@kubernetes/client-node";
import { isPlaceholder } from "../../crds/names.ts";
import { type Container, type FullPod, isOurs, MODE_LABEL } from "../../lib/kube/pod.ts";
import { CA_LABEL, NO_CA, TRUST_CONFIG_MAP, TRUST_FILES } from "../../lib/sandbox/wiring.ts";
import { ownContainers } from "./own-containers.ts";
import { fitBudget } from "./sizing.ts";
import { TRUST_MOUNT, type Wiring } from "./wiring.ts";

const JAVA = "JAVA_TOOL_OPTIONS";
const OWN_JAVA = `WORKLOAD_${JAVA}`;
const DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container";

/** Runtimes differ in the spellings that they take. */
export const capabilityName = (text: string): string => text.toUpperCase().replace(/^CAP_/, "");

/** The volume that Kubernetes adds for the service account. */
const isApiAccess = ({ name, projected }: V1Volume): boolean => name.startsWith("kube-api-access-") && !!projected;

function variables(own: V1EnvVar[], { [JAVA]: java, ...environment }: Record<string, string>): V1EnvVar[] {
  // Some clients check the form of a token, so a container may bring a stand-in of its own.
  const yields = (name: string): boolean =>
    isPlaceholder(environment[name]) && own.some((any) => any.name === name && any.value !== environment[name]);
  const ours = Object.entries(environment).flatMap(([name, value]) => (yields(name) ? [] : [{ name, value }]));
  // The container's Java options move to another name, so that the kubelet can join them to ours wherever they come from.
  const isJoined = ({ value }: V1EnvVar): boolean => value === java || !!value?.startsWith(`$(${OWN_JAVA}) `);
  const kept = own
    .filter((any) => (any.name === JAVA ? !isJoined(any) : !ours.some(({ name }) => name === any.name)))
    .map((any) => (any.name === JAVA ? { ...any, name: OWN_JAVA } : any));
  const joined = kept.some(({ name }) => name === OWN_JAVA) ? `$(${OWN_JAVA}) ${java}` : java;
  // Ours come first, so that the container's can refer to them.
  return [...ours, ...kept, { name: JAVA, value: joined }];
}

function trustMounts(own: V1VolumeMount[], paths: string[]): V1VolumeMount[] {
  const isTaken = (path: string): boolean =>
    own.some(({ mountPath }) => `${path}/`.startsWith(mountPath.replace(/\/*$/, "/")));
  const atPath = (mountPath: string): V1VolumeMount => ({ ...TRUST_MOUNT, mountPath, subPath: TRUST_FILES.bundle });
  return [TRUST_MOUNT, ...paths.filter((path) => !isTaken(path)).map(atPath)];
}

function wire(container: Container, { generation, environment }: Wiring, paths: string[], gone: string[]): Container {
  const { add, drop = [] } = container.securityContext?.capabilities ?? {};
  const capabilities = {
    add: add?.filter((name) => capabilityName(name) !== "NET_RAW"),
    drop: drop.includes("ALL") || drop.includes("NET_RAW") ? drop : [...drop, "NET_RAW"],
  };
  const mounts = (container.volumeMounts ?? []).filter(({ name }) => name !== TRUST_CONFIG_MAP && !gone.includes(name));
  return {
    ...container,
    env: variables(container.env ?? [], environment),
    volumeMounts: [...mounts, ...(generation ? trustMounts(mounts, paths) : [])],
    securityContext: { ...container.securityContext, capabilities },
  };
}

export function mutatePod(pod: FullPod, wiring: Wiring): FullPod {
  const { settings, mode, generation } = wiring;
  const { initContainers = [], containers, volumes = [], imagePullSecrets = [] } = pod.spec;
  const tokens = volumes.filter(isApiAccess).map(({ name }) => name);
  const wired = (container: Container): Container => wire(container, wiring, settings.trustPaths, tokens);
  const pullSecrets = new Set([...imagePullSecrets, ...settings.imagePullSecrets].map(({ name }) => name));
  const labels = { ...pod.metadata.labels, [MODE_LABEL]: mode, [CA_LABEL]: `${generation ?? NO_CA}` };
  // With Tidegate's containers added, kubectl would say at every exec which container it has picked.
  const annotations = { [DEFAULT_CONTAINER]: containers[0]?.name ?? "", ...pod.metadata.annotations };
  const spec = {
    ...pod.spec,
    automountServiceAccountToken: false,
    imagePullSecrets: [...pullSecrets].map((name) => ({ name })),
    // The pod's own init containers are part of the workload, so they too come after the firewall and the start gate.
    initContainers: [
      ...ownContainers(wiring, pod.spec),
      ...initContainers.filter((container) => !isOurs(container)).map(wired),
    ],
    containers: containers.map(wired),
    volumes: [
      ...volumes.filter(({ name }) => name !== TRUST_CONFIG_MAP && !tokens.includes(name)),
      ...(generation ? [{ name: TRUST_CONFIG_MAP, configMap: { name: TRUST_CONFIG_MAP } }] : []),
    ],
  };
  return { ...pod, metadata: { ...pod.metadata, labels, annotations }, spec: { ...spec, resources: fitBudget(spec) } };
}

/** Only new ones may be changed, and Kubernetes allows them no subPath, so they get no system paths. */
export function mutateEphemeral(pod: FullPod, old: FullPod, wiring: Wiring): Container[] {
  const isOld = ({ name }: Container): boolean => !!old.spec.ephemeralContainers?.some((any) => any.name === name);
  return (pod.spec.ephemeralContainers ?? []).map((one) => (isOld(one) ? one : wire(one, wiring, [], [])));
}
