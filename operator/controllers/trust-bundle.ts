// Projects the CA's certificate, never its key, into every enabled namespace.
import { createHash } from "node:crypto";
import { rootCertificates } from "node:tls";
import { Informer } from "../../lib/kube/informer.ts";
import type { Followed } from "../../lib/kube/key-secrets.ts";
import type { Kube } from "../../lib/kube/kube.ts";
import { CONFIG_MAPS, type KubeObject, MANAGED } from "../../lib/kube/objects.ts";
import type { Tenants } from "../../lib/kube/tenants.ts";
import { WorkQueue } from "../../lib/kube/work-queue.ts";
import type { Authority } from "../../lib/pki/authority.ts";

/** The chart lets the operator touch no ConfigMap of another name. */
const NAME = "tidegate-ca";

interface ConfigMap extends KubeObject {
  data?: Record<string, string>;
  /** Stands for `data` in the cache, where each namespace's copy of the public roots would take 200 KiB. */
  digest?: string;
}

function digestOf(data: Record<string, string> = {}): string {
  return createHash("sha256").update(`${data["ca.crt"]}\0${data["bundle.crt"]}`).digest("base64");
}

export function startTrustBundle(
  kube: Kube,
  tenants: Tenants,
  authority: Followed<Authority>,
  upstreamCa: string[],
): void {
  const labelSelector = Object.entries(MANAGED).flat().join("=");
  const trim = ({ metadata, data }: ConfigMap): ConfigMap => ({ metadata, digest: digestOf(data) });
  const bundles = new Informer(kube, CONFIG_MAPS, { name: NAME, labelSelector, trim });
  const queue = new WorkQueue(kube, "trust-bundle", Promise.all([bundles.synced, tenants.synced]), reconcile);

  async function reconcile(namespace: string): Promise<void> {
    const existing = bundles.get(NAME, namespace);
    if (!tenants.get(namespace)) {
      if (existing) await kube.client.delete(CONFIG_MAPS, { namespace, name: NAME });
      return;
    }
    const { certificate } = authority.current;
    // A spliced tunnel shows the origin's own certificate, so a client that takes one file needs origins' roots too.
    const bundle = [certificate, ...upstreamCa, ...rootCertificates].map((pem) => `${pem.trim()}\n`).join("");
    const data = { "ca.crt": certificate, "bundle.crt": bundle };
    if (existing?.digest === digestOf(data)) return;
    await kube.client.apply(CONFIG_MAPS, { metadata: { namespace, name: NAME, labels: MANAGED }, data });
  }

  bundles.onChange(({ metadata }) => metadata.namespace && queue.add(metadata.namespace));
  tenants.onChange((name) => queue.add(name));
  authority.onChange(kube.signal, () => {
    for (const { name } of tenants.all()) queue.add(name);
  });
}
