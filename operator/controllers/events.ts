import { ignoring } from "../../lib/kube/client.ts";
import type { Kube } from "../../lib/kube/kube.ts";
import { EVENTS } from "../../lib/kube/objects.ts";
import { reasonOf } from "../../lib/kube/retry.ts";

/** A lost Event is not retried. Of several with one `name`, only the first is made. */
export async function recordEvent(
  { client, log }: Kube,
  involvedObject: { apiVersion: string; kind: string; namespace?: string; name: string; uid?: string },
  { name, ...news }: { name?: string; type: "Normal" | "Warning"; reason: string; message: string },
): Promise<void> {
  // Kubernetes keeps the Events of cluster-scoped objects in "default".
  const { namespace = "default" } = involvedObject;
  const metadata = name ? { namespace, name } : { namespace, generateName: `${involvedObject.name}-` };
  const now = new Date().toISOString();
  const once = { firstTimestamp: now, lastTimestamp: now, count: 1 };
  await client
    .create(EVENTS, { metadata, involvedObject, source: { component: "tidegate" }, ...news, ...once })
    .catch(name ? ignoring(409) : undefined)
    .catch((error) => log.warn({ event: "event_lost", reason: reasonOf(error) }));
}
