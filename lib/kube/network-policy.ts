import type { LabelSelector } from "../../crds/common.ts";
import { selects } from "../policy/model/selector.ts";
import { type Collection, type KubeObject, MANAGED } from "./objects.ts";
import { MODE_LABEL, PORTS } from "./pod.ts";
import { DATA_PLANE } from "./replica-pods.ts";

export const NETWORK_POLICIES: Collection = {
  apiVersion: "networking.k8s.io/v1",
  kind: "NetworkPolicy",
  plural: "networkpolicies",
};

/** The chart lets the operator write no NetworkPolicy of another name. */
export const SANDBOX_POLICY = "tidegate-sandboxes";

export interface NetworkPolicy extends KubeObject {
  spec: { podSelector: LabelSelector; policyTypes?: string[]; egress?: object[] };
}

/** Lets a namespace's sandboxes reach the data plane and nothing else, not even the cluster's DNS. */
export function sandboxPolicy(namespace: string, ownNamespace: string): NetworkPolicy {
  const dataPlane = {
    namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": ownNamespace } },
    podSelector: { matchLabels: DATA_PLANE },
  };
  const ports = [PORTS.proxy, PORTS.socks, PORTS.start].map((port) => ({ port, protocol: "TCP" }));
  return {
    metadata: { namespace, name: SANDBOX_POLICY, labels: MANAGED },
    spec: {
      podSelector: { matchExpressions: [{ key: MODE_LABEL, operator: "Exists" }] },
      policyTypes: ["Egress"],
      egress: [{ to: [dataPlane], ports }],
    },
  };
}

/** NetworkPolicies add up, so any other that allows a pod some egress is a way round the gate. */
export function widening(policies: NetworkPolicy[], labels: Record<string, string>): string[] {
  return policies
    .filter(({ spec }) => spec.policyTypes?.includes("Egress") && spec.egress?.length)
    .filter(({ metadata, spec }) => metadata.name !== SANDBOX_POLICY && selects(spec.podSelector, labels))
    .map(({ metadata }) => metadata.name);
}
