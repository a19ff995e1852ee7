// The two questions that the API server asks about a sandbox: how to change it, and whether to store the result.

import { isDeepStrictEqual } from "node:util";
import { formatEndpoint } from "../../lib/endpoint.ts";
import { ignoring, type KubeClient } from "../../lib/kube/client.ts";
import { NETWORK_POLICIES, type NetworkPolicy, SANDBOX_POLICY, widening } from "../../lib/kube/network-policy.ts";
import { LIMIT_RANGES, SERVICES } from "../../lib/kube/objects.ts";
import {
  type FullPod,
  hasStarted,
  INIT,
  MODE_LABEL,
  MODES,
  PORTS,
  PROXY_SERVICE,
  wasAdmitted,
} from "../../lib/kube/pod.ts";
import { pause } from "../../lib/kube/retry.ts";
import { selectEgress } from "../../lib/policy/match/egress.ts";
import { sandboxEnvironment } from "../../lib/sandbox/environment.ts";
import { CA_LABEL, NO_CA, TRUST_PATHS } from "../../lib/sandbox/wiring.ts";
import { hasStopLabel } from "../../lib/stops/stop.ts";
import type { Compiler } from "../compiler/compiler.ts";
import { readCredentials } from "../controllers/resources.ts";
import { mutateEphemeral, mutatePod } from "./mutate.ts";
import { readScope } from "./read-scope.ts";
import { podSecurityFault, refusalsOf } from "./refusals.ts";
import { relabelFaults } from "./relabel.ts";
import type { Review, Ruling } from "./review.ts";
import type { LimitRangeItem } from "./sizing.ts";
import { ruleOnStopLabel, type StopLabels, withoutStop } from "./stop-label.ts";
import type { SandboxSettings } from "./wiring.ts";

/** How long a pod in a namespace that has just been enabled waits for the leader to write the NetworkPolicy. */
const POLICY_WAIT_MS = 8000;

export interface PodAdmission {
  client: KubeClient;
  compiler: Compiler;
  /** Tidegate's own. */
  namespace: string;
  settings: SandboxSettings;
  userAnnotation: string;
  stops: StopLabels;
  /** The newest root's. */
  generation(): number;
  /** Whether replicas of two versions run. */
  upgrading?(): boolean;
}

export async function mutate(admission: PodAdmission, review: Review<FullPod>): Promise<Ruling> {
  const { client, settings } = admission;
  const { object: pod, oldObject: old, namespace = "" } = review;
  if (old && !wasAdmitted(old)) return {};
  const [input, service, limitRanges] = await Promise.all([
    readScope(client, namespace),
    client.get<{ spec: { clusterIPs: string[] } }>(SERVICES, { namespace: admission.namespace, name: PROXY_SERVICE }),
    client.list<{ spec?: { limits?: LimitRangeItem[] } }>(LIMIT_RANGES, namespace),
  ]);
  const gates = service?.spec.clusterIPs ?? [];
  if (!gates[0]) return { refusals: [`the Service ${admission.namespace}/${PROXY_SERVICE} is missing`] };
  const wanted = (old?.metadata.labels ?? input.tenant.labels)[MODE_LABEL] ?? settings.mode;
  const mode = MODES.find((any) => any === wanted);
  if (!mode) return { refusals: [`the namespace's label ${MODE_LABEL} must be ${MODES.join(" or ")}`] };

  const labels = pod.metadata.labels ?? {};
  const egress = selectEgress(input.cluster, input.tenant.labels, labels);
  const trusts = old ? labels[CA_LABEL] !== NO_CA : egress?.trustCA !== false;
  const environment = sandboxEnvironment({
    proxyUrl: `http://${formatEndpoint({ host: gates[0], port: PORTS.proxy })}`,
    ...TRUST_PATHS,
    sandbox: { labels },
    namespace: (await admission.compiler.compile(input)).config,
    cluster: input.cluster,
  });
  const ranges = limitRanges.flatMap(({ spec }) => spec?.limits ?? []);
  const wiring = {
    settings,
    mode,
    gates,
    environment,
    ranges,
    upgrading: admission.upgrading?.(),
    generation: trusts ? admission.generation() : undefined,
  };
  if (old) return { changes: { "/spec/ephemeralContainers": mutateEphemeral(pod, old, wiring) } };

  const fault = mode === "firewall" && podSecurityFault(input.tenant.labels);
  if (fault) return { refusals: [fault] };
  const { metadata, spec } = mutatePod(pod, wiring);
  const warnings = egress ? [] : ["no EgressPolicy selects this sandbox, so it can reach nothing"];
  const changes = { "/metadata/labels": metadata.labels, "/metadata/annotations": metadata.annotations, "/spec": spec };
  return { changes, warnings };
}

/** With no firewall, the NetworkPolicies are all that holds the pod. */
async function policyFaults(client: KubeClient, namespace: string, { metadata }: FullPod): Promise<string[]> {
  if (metadata.labels?.[MODE_LABEL] !== "restricted") return [];
  for (const patience = AbortSignal.timeout(POLICY_WAIT_MS); !patience.aborted; await pause(200, patience)) {
    const policies = await client.list<NetworkPolicy>(NETWORK_POLICIES, namespace);
    if (!policies.some((policy) => policy.metadata.name === SANDBOX_POLICY)) continue;
    return widening(policies, metadata.labels).map(
      (name) =>
        `NetworkPolicy "${name}" allows it egress past the gate; make that policy leave out pods with the label ${MODE_LABEL}`,
    );
  }
  return [`the operator has not written the NetworkPolicy ${SANDBOX_POLICY} yet; try again`];
}

/** Amazon's network plugin does not enforce NetworkPolicy reliably on a pod without an owner. Its API gives it away. */
async function ownerFaults(client: KubeClient, { metadata }: FullPod): Promise<string[]> {
  if (metadata.labels?.[MODE_LABEL] !== "restricted" || metadata.ownerReferences?.length) return [];
  if (!(await client.call({ path: "/apis/networking.k8s.aws" }).catch(ignoring(404)))) return [];
  return [
    "the Amazon VPC CNI does not enforce NetworkPolicy reliably on a pod without an owner; create it through a Job or another controller, or use firewall mode",
  ];
}

export async function validate(
  { client, userAnnotation, stops }: PodAdmission,
  review: Review<FullPod>,
): Promise<Ruling> {
  const { object: pod, oldObject: old, namespace = "", subResource } = review;
  if (!old) {
    const faults = refusalsOf(pod, await readCredentials(client, namespace));
    const network = await Promise.all([policyFaults(client, namespace, pod), ownerFaults(client, pod)]);
    return { refusals: [...faults, ...network.flat()] };
  }
  if (subResource !== "ephemeralcontainers") {
    const [after, before] = [withoutStop(pod), withoutStop(old)];
    const relabelled = !isDeepStrictEqual(after.metadata.labels, before.metadata.labels);
    const faults = relabelled ? relabelFaults(after, before, await readScope(client, namespace), userAnnotation) : [];
    // Nothing may stand in the way of a stop.
    if (relabelled || !hasStopLabel({ labels: pod.metadata.labels ?? {} }))
      faults.push(...(await policyFaults(client, namespace, pod)));
    return faults.length > 0 ? { refusals: faults } : ruleOnStopLabel(stops, { ...review, oldObject: old });
  }
  if (!wasAdmitted(old)) return {};
  // An ephemeral container does not wait for the init containers.
  if (!hasStarted(old)) return { refusals: [`${INIT} has not finished; its log says what it waits for`] };
  return { refusals: refusalsOf(pod, await readCredentials(client, namespace)) };
}
