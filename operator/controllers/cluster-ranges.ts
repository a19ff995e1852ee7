import { isDeepStrictEqual } from "node:util";
import { Informer } from "../../lib/kube/informer.ts";
import type { Kube } from "../../lib/kube/kube.ts";
import { type KubeObject, NODES, SERVICE_CIDRS } from "../../lib/kube/objects.ts";

/** A Node or a ServiceCIDR. */
interface Owner extends KubeObject {
  spec?: { podCIDRs?: string[]; cidrs?: string[] };
  status?: { addresses?: { type: string; address: string }[] };
}

function rangesOf({ spec, status }: Owner): string[] {
  const addresses = (status?.addresses ?? []).filter(({ type }) => type === "InternalIP" || type === "ExternalIP");
  return [...(spec?.podCIDRs ?? []), ...(spec?.cidrs ?? []), ...addresses.map(({ address }) => address)];
}

/** The cluster's own pod, Service and node addresses, which are internal even where they look global. */
export function watchClusterRanges(kube: Kube, onChange: () => void): { synced: Promise<unknown>; all(): string[] } {
  const trim = ({ metadata, spec, status }: Owner): Owner => ({
    metadata,
    spec,
    status: { addresses: status?.addresses },
  });
  const informers = [NODES, SERVICE_CIDRS].map((collection) => new Informer(kube, collection, { trim }));
  for (const informer of informers)
    informer.onChange((owner, previous) => {
      if (!previous || !isDeepStrictEqual(rangesOf(owner), rangesOf(previous))) onChange();
    });
  return {
    synced: Promise.all(informers.map(({ synced }) => synced)),
    all: () => [...new Set(informers.flatMap((informer) => informer.all().flatMap(rangesOf)))].sort(),
  };
}
