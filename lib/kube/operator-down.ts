// A status is only as fresh as the operator that wrote it. While none leads, the data plane says so in its place.
import type { Status } from "../../crds/common.ts";
import { type Kind, PLURALS } from "../../crds/names.ts";
import { startLoop } from "../async/loop.ts";
import { ignoring, type KubeClient } from "./client.ts";
import type { Kube } from "./kube.ts";
import { collectionOf, type KubeObject, LEASES, pathOf } from "./objects.ts";
import { reasonOf } from "./retry.ts";

export const OPERATOR_LEASE = "tidegate-operator";

/** Four times as long as the Lease lasts. */
const SILENCE_MS = 60_000;
const MANAGER = "tidegate-dataplane";
const UNKNOWN = {
  status: "Unknown",
  reason: "OperatorDown",
  message: "No operator leads. The gate serves its last configuration, and changes to resources and Secrets wait.",
};

/** Tells from metadata alone whether the status is still the data plane's. */
export function isMarked({ metadata }: { metadata: object }): boolean {
  const { managedFields = [] } = metadata as { managedFields?: { manager?: string; fieldsV1?: object }[] };
  // It may go on owning a time that the operator wrote alike, but never the reason.
  return managedFields.some(
    ({ manager, fieldsV1 }) => manager === MANAGER && JSON.stringify(fieldsV1).includes("f:reason"),
  );
}

/** Takes back each `Ready: True` for as long as `isDown` holds. Says whether it got to all of them. */
export async function markUnknown(client: KubeClient, isDown: () => Promise<boolean>): Promise<boolean> {
  let complete = true;
  for (const collection of (Object.keys(PLURALS) as Kind[]).map(collectionOf)) {
    for await (const { items } of client.pages<KubeObject & { status?: Status }>({ path: pathOf(collection) })) {
      for (const { metadata, status } of items) {
        const ready = status?.conditions?.find((any) => any.type === "Ready" && any.status === "True");
        if (!ready) continue;
        if (!(await isDown())) return false;
        const lastTransitionTime = new Date().toISOString().replace(/\.\d+/, "");
        const conditions = [{ ...ready, ...UNKNOWN, lastTransitionTime }];
        const body = { metadata: { resourceVersion: metadata.resourceVersion }, status: { ...status, conditions } };
        const [path, query] = [`${pathOf(collection, metadata)}/status`, { fieldManager: MANAGER }];
        const writing = client.call({ method: "PATCH", path, query, type: "merge-patch+json", body });
        if (!(await writing.catch(ignoring(404, 409)))) complete = false;
      }
    }
  }
  return complete;
}

/** As in the election, the Lease has run out when it has not changed for a time by our own clock. */
export function watchOperator({ client, log, signal }: Kube, namespace: string, silenceMs = SILENCE_MS): void {
  let seen: { version?: string; at: number; marked?: boolean } | undefined;

  async function isDown(): Promise<boolean> {
    const lease = await client.get<KubeObject>(LEASES, { namespace, name: OPERATOR_LEASE });
    const version = lease?.metadata.resourceVersion;
    if (!seen || seen.version !== version) seen = { version, at: performance.now() };
    return performance.now() - seen.at >= silenceMs;
  }

  async function look(): Promise<void> {
    if (!(await isDown()) || !seen || seen.marked) return;
    const outage = seen;
    log.warn({ event: "operator_down" }, UNKNOWN.message);
    outage.marked = await markUnknown(client, isDown);
  }

  function failed(error: Error, previous?: Error): void {
    // While the API server is away, no operator can renew its Lease either.
    seen = undefined;
    if (!previous) log.warn({ event: "operator_unknown", reason: reasonOf(error) });
  }

  startLoop(look, { everyMs: silenceMs / 12, signal, failed });
}
