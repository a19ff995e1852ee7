// A pod cannot be mended once it exists, so one that is not what its label promises gets an Event.

import { startLoop } from "../../lib/async/loop.ts";
import { sha256 } from "../../lib/digest.ts";
import { Informer } from "../../lib/kube/informer.ts";
import type { Kube } from "../../lib/kube/kube.ts";
import { identityOf, type KubeObject, PODS } from "../../lib/kube/objects.ts";
import { type FullPod, hasEnded, lackingPlaceholders, variablesOf, wasAdmitted } from "../../lib/kube/pod.ts";
import type { Tenants } from "../../lib/kube/tenants.ts";
import { WorkQueue } from "../../lib/kube/work-queue.ts";
import { selectEgress } from "../../lib/policy/match/egress.ts";
import type { ClusterConfig, NamespaceConfig } from "../../lib/policy/model/config.ts";
import { type Placeholding, placeholdersFor } from "../../lib/sandbox/environment.ts";
import type { Store } from "../../lib/store/store.ts";
import { recordEvent } from "./events.ts";
import { startWaitingEvents } from "./waiting-events.ts";

/** Kubernetes forgets an Event after an hour. */
const AGAIN_MS = 15 * 60_000;
const NAMESPACE_BYTES = 16 * 1024 * 1024;

const UNCONFINED = {
  reason: "NotASandbox",
  message:
    "It has the sandbox label, but runs unconfined: it was made while its namespace was not enabled or Tidegate was not installed. Enable the namespace, and create the pod again.",
};
const DISABLED = { reason: "NamespaceNotEnabled", message: "Its namespace is not enabled, so the gate refuses it." };

interface Summary extends KubeObject {
  running: boolean;
  admitted: boolean;
  variables: string[];
}

function trim(pod: FullPod): Summary {
  const { metadata } = pod;
  return {
    metadata: { ...identityOf(metadata), labels: metadata.labels },
    running: !hasEnded(pod) && !metadata.deletionTimestamp,
    admitted: wasAdmitted(pod),
    variables: variablesOf(pod),
  };
}

/** Returns the function that takes each namespace's compiled configuration. */
export function startPodEvents(
  kube: Kube,
  tenants: Tenants,
  podSelector: string,
  store?: Store,
): (namespace: NamespaceConfig, cluster: ClusterConfig) => void {
  const pods = new Informer<Summary>(kube, PODS, {
    labelSelector: podSelector,
    namespaceBytes: NAMESPACE_BYTES,
    trim: (pod) => trim(pod as KubeObject as FullPod),
  });
  const queue = new WorkQueue(kube, "pod-events", Promise.all([pods.synced, tenants.synced]), reconcile);
  const configured = new Map<string, { targets: Placeholding[]; cluster: ClusterConfig }>();
  const told = new Set<string>();

  function faultOf({ metadata, admitted, variables }: Summary, namespace: string): typeof DISABLED | undefined {
    const [tenant, known] = [tenants.get(namespace), configured.get(namespace)];
    if (!admitted) return UNCONFINED;
    if (!tenant) return DISABLED;
    if (!known) return undefined;
    const { labels = {} } = metadata;
    const wanted = placeholdersFor(labels, known.targets, selectEgress(known.cluster, tenant.labels, labels));
    const message = lackingPlaceholders(Object.keys(wanted), variables);
    return message ? { reason: "PlaceholdersMissing", message } : undefined;
  }

  async function reconcile(namespace: string): Promise<void> {
    if (!tenants.get(namespace)) configured.delete(namespace);
    for (const pod of pods.in(namespace)) {
      const fault = pod.running && faultOf(pod, namespace);
      if (!fault) continue;
      const { name, uid } = pod.metadata;
      const event = `tidegate-${sha256(`${uid} ${fault.message}`).slice(0, 32)}`;
      if (told.has(event)) continue;
      told.add(event);
      const about = { apiVersion: "v1", kind: "Pod", namespace, name, uid };
      await recordEvent(kube, about, { name: event, type: "Warning", ...fault });
    }
  }

  const addOf = ({ metadata }: KubeObject): void => queue.add(metadata.namespace ?? "");
  function tellAgain(): void {
    told.clear();
    pods.all().forEach(addOf);
  }

  if (store) startWaitingEvents(kube, store, (namespace) => pods.in(namespace));
  pods.onChange(addOf);
  tenants.onChange((name) => queue.add(name));
  startLoop(tellAgain, { everyMs: AGAIN_MS, signal: kube.signal });
  return ({ name, targets }, cluster) => {
    configured.set(name, { targets: targets.map(({ env, podSelector }) => ({ env, podSelector })), cluster });
    queue.add(name);
  };
}
