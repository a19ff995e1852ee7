// The containers that Tidegate puts in front of a sandbox's.
import type { V1PodSpec, V1ResourceRequirements } from "@kubernetes/client-node";
import { formatEndpoint } from "../../lib/endpoint.ts";
import { type Container, INIT, PORTS, SIDECAR, UNPRIVILEGED } from "../../lib/kube/pod.ts";
import { SIDECAR_PORTS } from "../../lib/sandbox/wiring.ts";
import { fitResources } from "./sizing.ts";
import { TRUST_MOUNT, type Wiring } from "./wiring.ts";

/**
 * The kubelet takes one step with a pod each second, and publishes its address at the second step. So the sidecar
 * starts in the first, unwatched, and init checks on it in the second, when the start gate can answer at once.
 */
export function ownContainers(wiring: Wiring, pod: V1PodSpec): Container[] {
  const { settings, mode, gates, generation, ranges = [], upgrading } = wiring;
  const netAdmin = { runAsNonRoot: false, runAsUser: 0, capabilities: { drop: ["ALL"], add: ["NET_ADMIN"] } };
  const gateFlags = (port: number): string[] => gates.map((host) => `--gate=${formatEndpoint({ host, port })}`);
  const carried = [...gateFlags(PORTS.proxy), ...settings.ports.map((port) => `--port=${port}`)];

  function base(name: string, role: string, wanted: V1ResourceRequirements): Container {
    const { requests, limits } = fitResources(wanted, pod, ranges);
    // Between two passes a LimitRange may have added defaults, without which the pod would be refused.
    const added = pod.initContainers?.find((container) => container.name === name)?.resources;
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
  const sidecar = { ...base(SIDECAR, "sidecar", settings.sidecarResources), args: carried, restartPolicy: "Always" };
  init.securityContext = { ...UNPRIVILEGED, ...netAdmin };
  if (!upgrading) return [sidecar, { ...init, args: [...(init.args ?? []), "--await-sidecar"] }];
  // The only order that a replica of release 0.1 admits and serves.
  const startupProbe = { tcpSocket: { port: SIDECAR_PORTS.health }, periodSeconds: 1, failureThreshold: 120 };
  return [init, { ...sidecar, startupProbe }];
}
