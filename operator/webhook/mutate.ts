// What makes a pod a sandbox. Pure, and a second pass changes nothing, because the API server may ask again.
import { PLACEHOLDER } from "../../crds/names.ts";
import { formatEndpoint } from "../../lib/endpoint.ts";
import {
  type Container,
  type FullPod,
  INIT,
  isOurs,
  MODE_LABEL,
  type Mode,
  type Mount,
  PORTS,
  type Resources,
  SIDECAR,
  UNPRIVILEGED,
  type Variable,
  type Volume,
} from "../../lib/kube/pod.ts";
import { CA_LABEL, NO_CA, SIDECAR_PORTS, TRUST_CONFIG_MAP, TRUST_DIR, TRUST_FILES } from "../../lib/sandbox/wiring.ts";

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
  initResources: Resources;
  sidecarResources: Resources;
}

export interface Wiring {
  settings: SandboxSettings;
  mode: Mode;
  /** The proxy Service's cluster addresses. */
  gates: string[];
  /** The newest root's. Absent if the sandbox is not to trust the CA. */
  generation?: number;
  environment: Record<string, string>;
}

const JAVA = "JAVA_TOOL_OPTIONS";
const OWN_JAVA = `WORKLOAD_${JAVA}`;
const TRUST_MOUNT: Mount = { name: TRUST_CONFIG_MAP, mountPath: TRUST_DIR, readOnly: true };

/** Runtimes differ in the spellings that they take. */
export const capabilityName = (text: string): string => text.toUpperCase().replace(/^CAP_/, "");

/** The volume that Kubernetes adds for the service account. */
const isApiAccess = ({ name, projected }: Volume): boolean => name.startsWith("kube-api-access-") && !!projected;

function ownContainers({ settings, mode, gates, generation }: Wiring, earlier: Container[]): Container[] {
  const netAdmin = { runAsNonRoot: false, runAsUser: 0, capabilities: { drop: ["ALL"], add: ["NET_ADMIN"] } };
  const gateFlags = (port: number): string[] => gates.map((host) => `--gate=${formatEndpoint({ host, port })}`);
  const carried = [...gateFlags(PORTS.proxy), ...settings.ports.map((port) => `--port=${port}`)];

  function base(name: string, role: string, { requests, limits }: Resources): Container {
    // Between two passes a LimitRange may have added defaults, without which the pod would be refused.
    const added = earlier.find((container) => container.name === name)?.resources;
    return {
      name,
      image: settings.image,
      imagePullPolicy: settings.imagePullPolicy,
      command: ["tidegate", role],
      resources: { requests: { ...added?.requests, ...requests }, limits: { ...added?.limits, ...limits } },
      terminationMessagePolicy: "FallbackToLogsOnError",
      securityContext: UNPRIVILEGED,
    };
  }

  const init: Container = {
    ...base(INIT, "init", settings.initResources),
    args: [
      ...carried,
      ...gateFlags(PORTS.start),
      mode === "firewall" ? `--socks-port=${PORTS.socks}` : "--no-firewall",
      `--await=http://${formatEndpoint({ host: gates[0] ?? "", port: PORTS.start })}/start/$(POD_UID)`,
      ...(generation ? [`--ca-generation=${generation}`] : []),
    ],
    env: [{ name: "POD_UID", valueFrom: { fieldRef: { fieldPath: "metadata.uid" } } }],
    volumeMounts: generation ? [TRUST_MOUNT] : [],
  };
  if (mode === "restricted") return [init];
  const sidecar: Container = {
    ...base(SIDECAR, "sidecar", settings.sidecarResources),
    args: carried,
    restartPolicy: "Always",
    startupProbe: { tcpSocket: { port: SIDECAR_PORTS.health }, periodSeconds: 1, failureThreshold: 120 },
  };
  return [{ ...init, securityContext: { ...UNPRIVILEGED, ...netAdmin } }, sidecar];
}

function variables(own: Variable[], { [JAVA]: java, ...environment }: Record<string, string>): Variable[] {
  // Some clients check the form of a token, so a container may bring a stand-in of its own.
  const yields = (name: string): boolean =>
    environment[name] === PLACEHOLDER && own.some((any) => any.name === name && any.value !== PLACEHOLDER);
  const ours = Object.entries(environment).flatMap(([name, value]) => (yields(name) ? [] : [{ name, value }]));
  // The container's Java options move to another name, so that the kubelet can join them to ours wherever they come from.
  const isJoined = ({ value }: Variable): boolean => value === java || !!value?.startsWith(`$(${OWN_JAVA}) `);
  const kept = own
    .filter((any) => (any.name === JAVA ? !isJoined(any) : !ours.some(({ name }) => name === any.name)))
    .map((any) => (any.name === JAVA ? { ...any, name: OWN_JAVA } : any));
  const joined = kept.some(({ name }) => name === OWN_JAVA) ? `$(${OWN_JAVA}) ${java}` : java;
  // Ours come first, so that the container's can refer to them.
  return [...ours, ...kept, { name: JAVA, value: joined }];
}

function trustMounts(own: Mount[], paths: string[]): Mount[] {
  const isTaken = (path: string): boolean =>
    own.some(({ mountPath }) => `${path}/`.startsWith(mountPath.replace(/\/*$/, "/")));
  const atPath = (mountPath: string): Mount => ({ ...TRUST_MOUNT, mountPath, subPath: TRUST_FILES.bundle });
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
  return {
    ...pod,
    metadata: { ...pod.metadata, labels },
    spec: {
      ...pod.spec,
      automountServiceAccountToken: false,
      imagePullSecrets: [...pullSecrets].map((name) => ({ name })),
      // The pod's own init containers are part of the workload, so they too come after the firewall and the start gate.
      initContainers: [
        ...ownContainers(wiring, initContainers),
        ...initContainers.filter((container) => !isOurs(container)).map(wired),
      ],
      containers: containers.map(wired),
      volumes: [
        ...volumes.filter(({ name }) => name !== TRUST_CONFIG_MAP && !tokens.includes(name)),
        ...(generation ? [{ name: TRUST_CONFIG_MAP, configMap: { name: TRUST_CONFIG_MAP } }] : []),
      ],
    },
  };
}

/** Only new ones may be changed, and Kubernetes allows them no subPath, so they get no system paths. */
export function mutateEphemeral(pod: FullPod, old: FullPod, wiring: Wiring): Container[] {
  const isOld = ({ name }: Container): boolean => !!old.spec.ephemeralContainers?.some((any) => any.name === name);
  return (pod.spec.ephemeralContainers ?? []).map((one) => (isOld(one) ? one : wire(one, wiring, [], [])));
}
