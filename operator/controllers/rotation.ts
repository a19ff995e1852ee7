// Rotates the CA when it is due, takes on each renewal of the user's own, and retires a root with its last sandbox.
import { Informer } from "../../lib/kube/informer.ts";
import { changeRoots, type Followed } from "../../lib/kube/key-secrets.ts";
import type { Kube } from "../../lib/kube/kube.ts";
import { identityOf, PODS } from "../../lib/kube/objects.ts";
import { WorkQueue } from "../../lib/kube/work-queue.ts";
import { DAY_MS } from "../../lib/pki/authority.ts";
import type { RootSource, Roots } from "../../lib/pki/roots.ts";
import { logChange, UPKEEP_MS, upkeep } from "../../lib/pki/upkeep.ts";
import { type Pod, sandboxOf } from "../../lib/sandbox/sandbox.ts";
import { CA_LABEL } from "../../lib/sandbox/wiring.ts";

/** Every sandbox trusts every published root, and any tenant can keep a pod with the label, so a pod's hold has an end. */
const LONGEST_HOLD_MS = 30 * DAY_MS;

export interface RotationOptions {
  /** Tidegate's own. */
  namespace: string;
  authority: Followed<Roots>;
  rootSource(): RootSource;
}

function trim({ metadata, status }: Pod): Pod {
  const labels = { [CA_LABEL]: metadata.labels?.[CA_LABEL] ?? "" };
  return { metadata: { ...identityOf(metadata), labels }, status: { phase: status?.phase } };
}

export function startRotation(kube: Kube, { namespace, authority, rootSource }: RotationOptions): void {
  const pods = new Informer(kube, PODS, { labelSelector: CA_LABEL, trim, namespaceBytes: 16 * 1024 * 1024 });
  function isNeeded(generation: number): boolean {
    const next = authority.current.all.find((root) => root.generation > generation);
    if (next && Date.now() - Date.parse(next.since) > LONGEST_HOLD_MS) return false;
    const holds = (pod: Pod): unknown => pod.metadata.labels?.[CA_LABEL] === `${generation}` && sandboxOf(pod);
    return pods.deadMs() > 0 || pods.all().some(holds);
  }

  const queue = new WorkQueue(kube, "rotation", pods.synced, async () => {
    const before = authority.current;
    const after = await upkeep(before, rootSource(), isNeeded);
    if (after !== before) {
      // If the Secret has moved on, the watch is about to say so, and the next pass starts from there.
      const keep = async (stored: Roots): Promise<Roots> => (stored.text === before.text ? after : stored);
      if ((await changeRoots(kube.client, namespace, keep)) === after) logChange(kube.log, before, after);
    }
    // Only after a pass that worked, so that the queue's backoff holds for one that failed.
    setTimeout(() => queue.add(namespace), UPKEEP_MS).unref();
  });
  queue.add(namespace);
}
