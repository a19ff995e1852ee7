import { setTimeout as delay } from "node:timers/promises";
import { isFinal } from "../../lib/api-calls.ts";
import type { Approval } from "../../lib/approvals/approval.ts";
import type { ApiClient } from "../client/api-client.ts";

const RECONNECT_MS = 1000;

export interface Following {
  client: ApiClient;
  /** Without one, every namespace that the caller may watch, now or later. */
  namespace?: string;
  signal: AbortSignal;
  /** Called once when an approval is pending, and once when it is decided. */
  onApproval(approval: Approval): void;
  /** Says that the connection was lost, or is back. */
  onNotice(message: string): void;
}

/** Runs until the signal aborts. It outlasts a gate's restart, but rejects if it cannot start or the caller is refused. */
export async function followApprovals(following: Following): Promise<void> {
  try {
    if (!following.namespace) await checkMayWatch(following);
    await follow(following);
  } catch (error) {
    if (!following.signal.aborted) throw error;
  }
}

/** The stream of all namespaces refuses nobody, and would only stay silent. */
async function checkMayWatch({ client, signal }: Following): Promise<void> {
  const { name, namespaces } = await client.me(signal);
  if (namespaces.length > 0 && !namespaces.some(({ permissions }) => permissions.includes("watch approvals")))
    throw new Error(`${name} may not watch approvals in any namespace.`);
}

async function follow({ client, namespace, signal, onApproval, onNotice }: Following): Promise<never> {
  const pending = new Map<string, Pick<Approval, "namespace" | "id">>();
  let state: "new" | "connected" | "lost" = "new";
  for (;;) {
    try {
      const events = await client.events(namespace, signal);
      if (state === "lost") onNotice("Watching again.");
      state = "connected";
      // A new stream says nothing of what was decided while there was none.
      const caughtUp = new Set<string>();
      for (const known of pending.values()) {
        const approval = await client.approval(known, signal).catch((error) => {
          if (!isFinal(error)) throw error;
        });
        if (approval && !approval.decision) continue;
        pending.delete(known.id);
        caughtUp.add(known.id);
        if (approval) onApproval(approval);
      }
      for await (const approval of events) {
        const { id, decision } = approval;
        if (caughtUp.has(id) || (!decision && pending.has(id))) continue;
        if (decision) pending.delete(id);
        else pending.set(id, { namespace: approval.namespace, id });
        onApproval(approval);
      }
    } catch (error) {
      if (signal.aborted || isFinal(error) || state === "new") throw error;
    }
    if (state !== "lost") onNotice("Lost the connection to the gate; trying again.");
    state = "lost";
    await delay(RECONNECT_MS, undefined, { signal });
  }
}
