// A request that waits for a person shows on its pod. Each pod has one such Event, which is written anew at most once
// a pass, so a sandbox cannot fill the cluster's store.
import { NAMESPACE_TOPIC } from "../../lib/approvals/announce.ts";
import { startLoop } from "../../lib/async/loop.ts";
import type { Kube } from "../../lib/kube/kube.ts";
import { EVENTS, type KubeObject } from "../../lib/kube/objects.ts";
import { reasonOf } from "../../lib/kube/retry.ts";
import { logDatabaseError } from "../../lib/store/database.ts";
import type { Store } from "../../lib/store/store.ts";
import { printable } from "../../lib/terminal-text.ts";

const POLL_MS = 10_000;
const GATHER_MS = 2000;

/** A sandbox chooses the name of a tool, and of a host. */
const short = (text: string): string => [...printable(text)].slice(0, 100).join("");

export function startWaitingEvents(
  kube: Kube,
  store: Pick<Store, "db" | "bus">,
  podsIn: (namespace: string) => KubeObject[],
  gatherMs = GATHER_MS,
): void {
  /** The approval that each pod's Event shows. */
  let shown = new Map<string, string>();
  /** Between the polls, a pass looks only at the namespaces that it was woken for. */
  const hinted = new Set<string>();
  let pollAt = 0;

  async function pass(): Promise<void> {
    const some = performance.now() < pollAt ? [...hinted] : [];
    hinted.clear();
    if (some.length === 0) pollAt = performance.now() + POLL_MS;
    const newest = await store.db
      .selectFrom("approvals")
      .distinctOn("sandbox_uid")
      .select(["id", "namespace", "sandbox_uid", "target", "action", "created_at"])
      .select(({ fn }) =>
        fn
          .countAll<string>()
          .over((all) => all.partitionBy("sandbox_uid"))
          .as("waiting"),
      )
      .where("decision", "is", null)
      .$if(some.length > 0, (query) => query.where("namespace_uid", "in", some))
      .orderBy("sandbox_uid")
      .orderBy("created_at", "desc")
      .execute();
    const before = shown;
    shown = new Map(some.length > 0 ? before : []);
    for (const { id, namespace, sandbox_uid: uid, target, action, created_at, waiting } of newest) {
      const pod = before.get(uid) !== id && podsIn(namespace).find(({ metadata }) => metadata.uid === uid);
      if (pod === undefined) continue;
      shown.set(uid, id);
      if (!pod) continue;
      const more = Number(waiting) > 1 ? `, and ${Number(waiting) - 1} more` : "";
      const see = `kubectl tidegate approvals show ${id.slice(0, 8)} -n ${namespace}`;
      const time = created_at.toISOString();
      const event = {
        metadata: { namespace, name: `tidegate-waiting-${uid}` },
        involvedObject: { apiVersion: "v1", kind: "Pod", namespace, name: pod.metadata.name, uid },
        source: { component: "tidegate" },
        ...{ type: "Normal", reason: "ApprovalRequested", firstTimestamp: time, lastTimestamp: time, count: 1 },
        message: `Waiting for a person: ${short(action)} of ${short(target)}${more}. See: ${see}`,
      };
      await kube.client
        .apply(EVENTS, event)
        .catch((error) => kube.log.warn({ event: "event_lost", reason: reasonOf(error) }));
    }
  }

  const failed = (error: Error, previous?: Error): unknown => previous ?? logDatabaseError(kube.log, "events", error);
  const { wake } = startLoop(pass, { everyMs: POLL_MS, gatherMs, atOnce: true, signal: kube.signal, failed });
  const unsubscribe = store.bus.subscribe(NAMESPACE_TOPIC, (uid) => {
    hinted.add(uid);
    wake();
  });
  kube.signal.addEventListener("abort", unsubscribe);
}
