// Projects the CA's roots, never their keys, into every enabled namespace.
import { sha256 } from "../../lib/digest.ts";
import { Informer } from "../../lib/kube/informer.ts";
import type { Followed } from "../../lib/kube/key-secrets.ts";
import type { Kube } from "../../lib/kube/kube.ts";
import { CONFIG_MAPS, identityOf, type KubeObject, MANAGED } from "../../lib/kube/objects.ts";
import type { Tenants } from "../../lib/kube/tenants.ts";
import { WorkQueue } from "../../lib/kube/work-queue.ts";
import { trustOf } from "../../lib/pki/bundle.ts";
import type { Roots } from "../../lib/pki/roots.ts";
import { TRUST_CONFIG_MAP as NAME, TRUST_FILES } from "../../lib/sandbox/wiring.ts";

interface Content {
  data?: Record<string, string>;
  /** Base64. */
  binaryData?: Record<string, string>;
}

interface ConfigMap extends KubeObject, Content {
  /** Stands for the content in the cache, where each namespace's copy of the public roots would take 400 KiB. */
  digest?: string;
}

export interface TrustBundleOptions {
  /** Tidegate's own. Its copy is the sign that there has been a CA, should the Secret be lost. */
  namespace: string;
  authority: Followed<Roots>;
  upstreamCa: string[];
}

function digestOf({ data, binaryData }: Content): string {
  const files = Object.values(TRUST_FILES).map((name) => data?.[name] ?? binaryData?.[name]);
  return sha256(files.join("\0"));
}

function contentOf(roots: Roots, upstreamCa: string[]): { content: Content; digest: string } {
  const { ca, extra, bundle, trustStore, generation } = trustOf(roots, upstreamCa);
  const content = {
    data: {
      [TRUST_FILES.ca]: ca,
      [TRUST_FILES.extra]: extra,
      [TRUST_FILES.bundle]: bundle,
      [TRUST_FILES.generation]: generation,
    },
    binaryData: { [TRUST_FILES.trustStore]: trustStore.toString("base64") },
  };
  return { content, digest: digestOf(content) };
}

export function startTrustBundle(kube: Kube, tenants: Tenants, options: TrustBundleOptions): void {
  const { namespace: own, authority, upstreamCa } = options;
  const labelSelector = Object.entries(MANAGED).flat().join("=");
  const trim = (map: ConfigMap): ConfigMap => ({ metadata: identityOf(map.metadata), digest: digestOf(map) });
  const bundles = new Informer(kube, CONFIG_MAPS, { name: NAME, labelSelector, trim });
  const queue = new WorkQueue(kube, "trust-bundle", Promise.all([bundles.synced, tenants.synced]), reconcile);
  let wanted = contentOf(authority.current, upstreamCa);

  async function reconcile(namespace: string): Promise<void> {
    const existing = bundles.get(NAME, namespace);
    if (namespace !== own && !tenants.get(namespace)) {
      if (existing) await kube.client.delete(CONFIG_MAPS, { namespace, name: NAME });
      return;
    }
    if (existing?.digest === wanted.digest) return;
    await kube.client.apply(CONFIG_MAPS, { metadata: { namespace, name: NAME, labels: MANAGED }, ...wanted.content });
  }

  queue.add(own);
  bundles.onChange(({ metadata }) => metadata.namespace && queue.add(metadata.namespace));
  tenants.onChange((name) => queue.add(name));
  authority.onChange(kube.signal, () => {
    wanted = contentOf(authority.current, upstreamCa);
    for (const name of [own, ...tenants.all().map((tenant) => tenant.name)]) queue.add(name);
  });
}
