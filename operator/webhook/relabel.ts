import type { LabelSelector } from "../../crds/common.ts";
import type { KubeObject } from "../../lib/kube/objects.ts";
import type { NamespaceInput } from "../../lib/policy/compile/namespace.ts";
import { selectEgress } from "../../lib/policy/match/egress.ts";
import { selecting } from "../../lib/policy/match/selection.ts";
import { selects } from "../../lib/policy/model/selector.ts";

/**
 * Why a pod may not have its new labels. Controllers relabel running pods for many reasons, so only a change in the
 * policies and apps that select it is refused, and that is allowed once: in the update that gives a warm pod its user.
 */
export function relabelFaults(pod: KubeObject, old: KubeObject, input: NamespaceInput, userKey: string): string[] {
  const [before, after] = [old.metadata.labels ?? {}, pod.metadata.labels ?? {}];
  const [from, to] = [before, after].map((labels) => selectEgress(input.cluster, input.tenant.labels, labels));
  if (from && to && from.trustCA !== to.trustCA)
    return [`EgressPolicy "${to.name}" differs in trustCA, and a running pod keeps its trust store; create a new pod`];
  if (!old.metadata.annotations?.[userKey] && pod.metadata.annotations?.[userKey]) return [];

  const ifMoved = (kind: string, name: string, { podSelector }: { podSelector?: LabelSelector }): string[] =>
    selects(podSelector, before) === selects(podSelector, after) ? [] : [`${kind} "${name}"`];
  const moved = [
    ...input.policies.flatMap(({ metadata, spec }) => ifMoved("GatedActionPolicy", metadata.name, spec)),
    ...input.apps.flatMap(({ metadata, spec }) => (spec.enabled ? ifMoved("ExternalApp", metadata.name, spec) : [])),
    ...selecting(input.cluster.sharedApps, input.tenant.labels).flatMap((app) => ifMoved(app.kind, app.name, app)),
  ];
  if (from !== to) moved.push(`EgressPolicy "${(to ?? from)?.name}"`);
  return moved.map(
    (policy) =>
      `the new labels change whether ${policy} applies; set them together with ${userKey}, or create a new pod`,
  );
}
