import { setTimeout as delay } from "node:timers/promises";
import { isFinal } from "../../lib/api-calls.ts";
import type { Approval } from "../../lib/approvals/approval.ts";
import { isSettled } from "../../lib/approvals/outcome.ts";
import type { ApiClient } from "../client/api-client.ts";

const RECONNECT_MS = 1000;

export interface Following {
  client: ApiClient;
  /** Without one, every namespace that the caller may watch, now or later. */
  namespace?: string;
  signal: AbortSignal;
  /** Called once for each change. `before` is what the last call gave, unless that was settled. */
  onApproval(approval: Approval, before?: Approval): void;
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

export const progressOf = ({ decision, outcome, waiting, previous }: Approval): string =>
  JSON.stringify([decision, outcome, waiting, previous]);

async function follow({ client, namespace, signal, onApproval, onNotice }: Following): Promise<never> {
  const open = new Map<string, Approval>();
  function hear(approval: Approval): void {
    const before = open.get(approval.id);
    if (isSettled(approval)) open.delete(approval.id);
    else open.set(approval.id, approval);
    if (!before || progressOf(before) !== progressOf(approval)) onApproval(approval, before);
  }
  let state: "new" | "connected" | "lost" = "new";
  for (;;) {
    try {
      const events = await client.events(namespace, signal);
      if (state === "lost") onNotice("Watching again.");
      state = "connected";
      // A new stream says nothing of what was decided while there was none.
      const caughtUp = new Set<string>();
      for (const known of [...open.values()]) {
        const approval = await client.approval(known, signal).catch((error) => {
          if (!isFinal(error)) throw error;
        });
        if (approval) hear(approval);
        else open.delete(known.id);
        if (!open.has(known.id)) caughtUp.add(known.id);
      }
      for await (const approval of events) if (!caughtUp.has(approval.id)) hear(approval);
    } catch (error) {
      if (signal.aborted || isFinal(error) || state === "new") throw error;
    }
    if (state !== "lost") onNotice("Lost the connection to the gate; trying again.");
    state = "lost";
    await delay(RECONNECT_MS, undefined, { signal });
  }
}
