// Why a pod cannot be a sandbox. Pure. It judges the pod as it will be stored, after every other webhook.
import { LABELS } from "../../crds/names.ts";
import { type Container, containersOf, type FullPod, INIT, isOurs, MODE_LABEL, SIDECAR } from "../../lib/kube/pod.ts";
import type { Secrets } from "../../lib/policy/compile/secret.ts";
import { capabilityName } from "./mutate.ts";

/** Those of the baseline Pod Security Standard, and four that reach neither the network's settings nor the node. */
const HARMLESS = new Set(
  "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP SETGID SETPCAP SETUID SYS_CHROOT"
    .split(" ")
    .concat("IPC_LOCK", "SYS_NICE", "SYS_PTRACE", "SYS_RESOURCE"),
);
const USE_RESTRICTED = `label the namespace ${MODE_LABEL}=restricted`;
const MULTUS = ["k8s.v1.cni.cncf.io/networks", "v1.multus-cni.io/default-network"];

function* containerFaults(container: Container): Generator<string> {
  const { name, securityContext, targetContainerName } = container;
  const { add = [], drop = [] } = securityContext?.capabilities ?? {};
  if (securityContext?.privileged) yield `container "${name}" is privileged, so it could remove the firewall`;
  for (const capability of add.map(capabilityName)) {
    if (HARMLESS.has(capability) || (name === INIT && capability === "NET_ADMIN")) continue;
    yield `container "${name}" adds the capability ${capability}, with which it could get around the gate`;
  }
  if (!drop.includes("ALL") && !drop.includes("NET_RAW"))
    yield `container "${name}" keeps NET_RAW, with which it could forge packets; another webhook has undone Tidegate's change`;
  if (targetContainerName === INIT) yield `container "${name}" targets ${INIT}, which may change the firewall`;
}

/** It checks the form and not each argument: during an upgrade, a replica of another version may have written them. */
function* wiringFaults({ metadata, spec }: FullPod): Generator<string> {
  const [first, second, ...others] = spec.initContainers ?? [];
  const [init, sidecar] = first?.name === SIDECAR ? [second, first] : [first, second];
  const runs = (container: Container | undefined, name: string, role: string): boolean =>
    container?.name === name && container.command?.join(" ") === `tidegate ${role}`;
  const mode = init?.args?.includes("--no-firewall") ? "restricted" : "firewall";
  const alone = mode === "restricted" && init === first;
  const inOrder = runs(init, INIT, "init") && (alone || runs(sidecar, SIDECAR, "sidecar"));
  if ([...others, ...spec.containers, ...(spec.ephemeralContainers ?? [])].some(isOurs))
    yield `the container names ${INIT} and ${SIDECAR} are Tidegate's, and must come first; choose another name, or look for a webhook that adds init containers`;
  else if (!inOrder || init?.restartPolicy || metadata.labels?.[MODE_LABEL] !== mode)
    yield `${INIT} must run first and to its end, but another webhook has moved or changed it; exclude sandboxes from that webhook`;
}

function* modeFaults({ metadata, spec }: FullPod): Generator<string> {
  if (metadata.labels?.[MODE_LABEL] === "restricted") {
    for (const key of MULTUS.filter((any) => metadata.annotations?.[any]))
      yield `the annotation ${key} adds a network that no NetworkPolicy covers`;
    return;
  }
  if (/gvisor|runsc/.test(spec.runtimeClassName ?? "")) yield `gVisor cannot run the firewall; ${USE_RESTRICTED}`;
}

function* secretFaults(pod: FullPod, credentials: Secrets): Generator<string> {
  const volumes = pod.spec.volumes ?? [];
  for (const { name, projected } of volumes) {
    if (projected?.sources?.some(({ serviceAccountToken }) => serviceAccountToken))
      yield `volume "${name}" holds a service-account token, and a sandbox may hold no credential`;
  }
  const named = [
    ...volumes.map(({ secret }) => secret?.secretName),
    ...volumes.flatMap(({ projected }) => projected?.sources ?? []).map(({ secret }) => secret?.name),
    ...containersOf(pod).flatMap(({ env = [], envFrom = [] }) => [
      ...env.map(({ valueFrom }) => valueFrom?.secretKeyRef?.name),
      ...envFrom.map(({ secretRef }) => secretRef?.name),
    ]),
  ];
  for (const name of new Set(named)) {
    if (name && credentials.has(name))
      yield `it reads Secret "${name}", which has the label ${LABELS.credential}; leave that to the gate`;
  }
}

/** Pod Security would refuse the pod too, for a container that its author never wrote. */
export function podSecurityFault(namespaceLabels: Record<string, string>): string | undefined {
  const level = namespaceLabels["pod-security.kubernetes.io/enforce"];
  if (level !== "baseline" && level !== "restricted") return undefined;
  return `the namespace enforces the ${level} Pod Security Standard, which forbids the firewall's NET_ADMIN; ${USE_RESTRICTED}`;
}

/** `credentials` are the Secrets of the namespace that have the credential label. */
export function refusalsOf(pod: FullPod, credentials: Secrets): string[] {
  const { spec } = pod;
  const shared = (["hostNetwork", "hostPID", "hostIPC"] as const).filter((field) => spec[field]);
  const hostPaths = (spec.volumes ?? []).filter(({ hostPath }) => hostPath);
  return [
    ...shared.map((field) => `${field} shares a namespace with the node, where the gate does not apply`),
    ...hostPaths.map(({ name }) => `volume "${name}" is a hostPath, which can lead to the node's sockets and Secrets`),
    ...containersOf(pod).flatMap((container) => [...containerFaults(container)]),
    ...wiringFaults(pod),
    ...modeFaults(pod),
    ...secretFaults(pod, credentials),
  ];
}
