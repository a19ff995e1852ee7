// `tidegate operator` and `tidegate dataplane` as plain processes, each with the Pod that the chart would give it.
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { DATA_PLANE } from "../../../lib/kube/replica-pods.ts";
import type { Kubernetes, Manifest } from "./kubernetes.ts";
import { freePort, Part } from "./part.ts";

export const NAMESPACE = "tidegate-system";

export interface RoleOptions {
  /** The Node binary, and flags for it. */
  node?: string;
  nodeFlags?: string[];
  /** The build to run. */
  dist?: string;
  /** Such as ["taskset", "-c", "0"]. It must exec the rest. */
  prefix?: string[];
  /** The log's file, by default ID.log in the rig's folder. */
  log?: string;
  args?: string[];
  env?: Record<string, string>;
}

export interface Surroundings {
  kubernetes: Kubernetes;
  folder: string;
  dist: string;
  env: Record<string, string>;
  upstreamCa: string;
  signal: AbortSignal;
}

export interface Role extends Part {
  /** Its own loopback address. */
  host: string;
  /** The proxy's port, or the API's. */
  port: number;
  /** By flag: listen, socks-listen, start-listen, api-listen, health-listen. */
  ports: Record<string, number>;
  /** The URL under which /readyz and /metrics are. */
  health: string;
  pod: Manifest;
  isReady(): Promise<boolean>;
  /** What its Pod says, and the `performance.now()` at which it last said "not ready". */
  reportedReady: boolean;
  unreadyAt: number;
}

const LISTENERS = { operator: ["api-listen"], dataplane: ["listen", "socks-listen", "start-listen"] };

/** Not started yet. */
export async function createRole(
  { kubernetes, folder, signal, ...rig }: Surroundings,
  role: keyof typeof LISTENERS,
  index: number,
  options: RoleOptions,
): Promise<Role> {
  const id = `${role}-${index}`;
  const host = `127.0.${role === "operator" ? 3 : 4}.${index + 1}`;
  const flags = [...LISTENERS[role], "health-listen"];
  const numbers = await Promise.all(flags.map(() => freePort(host)));
  const ports = Object.fromEntries(flags.map((flag, at) => [flag, numbers[at] ?? 0]));
  const health = `http://${host}:${ports["health-listen"]}`;
  const isReady = () =>
    fetch(`${health}/readyz`, { signal: AbortSignal.timeout(2000) })
      .then(async (response) => (await response.text()) === "ok\n")
      .catch(() => false);

  const { node = process.execPath, nodeFlags = [], dist = rig.dist, prefix = [], args = [] } = options;
  const part = new Part({
    id,
    command: [
      ...[...prefix, node, ...nodeFlags, join(dist, "cli/main.js"), role],
      ...[`--namespace=${NAMESPACE}`, `--replica=${id}`, `--upstream-ca=${rig.upstreamCa}`],
      ...flags.map((flag) => `--${flag}=${host}:${ports[flag]}`),
      ...(role === "operator" ? [`--api-host=${host}`] : []),
      ...args,
    ],
    log: options.log ?? join(folder, `${id}.log`),
    ready: async () => {
      // Asked less often than a part is, since each question costs the starting process some time.
      await setTimeout(150);
      return (await isReady()) && (await report(true));
    },
    spawn: { env: { PATH: process.env.PATH, ...rig.env, ...options.env } },
  });

  const labels = { ...DATA_PLANE, "app.kubernetes.io/component": role };
  const spec = { containers: [{ name: role, image: "none" }] };
  const pod = { apiVersion: "v1", kind: "Pod", metadata: { namespace: NAMESPACE, name: id, labels }, spec };
  await kubernetes.apply(pod);
  const state = { host, port: numbers[0] ?? 0, ports, health, pod, isReady, reportedReady: false, unreadyAt: 0 };
  const self = Object.assign(part, state);
  async function report(ready: boolean): Promise<boolean> {
    const conditions = [{ type: "Ready", status: ready ? "True" : "False" }];
    const status = { phase: "Running", podIP: host, podIPs: [{ ip: host }], conditions };
    if (ready && self.reportedReady) return true;
    self.unreadyAt = performance.now();
    self.reportedReady = false;
    const stored = await kubernetes.setStatus(pod, status).then(
      () => true,
      () => false,
    );
    self.reportedReady = ready && stored;
    return self.reportedReady;
  }
  /** What the kubelet does: a process that has ended is unready at once, and any other after three failed probes. */
  async function probe(): Promise<void> {
    for (let failures = 0; !signal.aborted; await setTimeout(1000, undefined, { ref: false })) {
      failures = !part.pid ? 3 : (await isReady()) ? 0 : failures + 1;
      if (failures === 0 || failures >= 3) await report(failures === 0);
    }
  }
  void probe();
  return self;
}
