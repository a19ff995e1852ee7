import { setMaxListeners } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import type { Approval } from "../../lib/approvals/approval.ts";
import { type ApiClient, Refusal } from "./client.ts";

const RECONNECT_MS = 1000;
const RELIST_MS = 2000;

export interface Following {
  client: ApiClient;
  /** Without one, every namespace that the caller may see, now or later. */
  namespace?: string;
  signal: AbortSignal;
  /** Called once when an approval is pending, and once when it is decided. */
  onApproval(approval: Approval): void;
  /** Says that a connection was lost, or is back. */
  onNotice(message: string): void;
}

/** Runs until the signal aborts. It outlasts a gate's restart, but rejects if it cannot start or the caller is refused. */
export async function followApprovals(options: Following): Promise<void> {
  const failed = new AbortController();
  const signal = AbortSignal.any([options.signal, failed.signal]);
  setMaxListeners(0, signal);
  const following = { ...options, signal };
  try {
    if (options.namespace) await followNamespace(following, options.namespace, "strict");
    else await followAll(following, (error) => failed.abort(error));
  } catch (error) {
    failed.abort(error);
  }
  if (!options.signal.aborted) throw failed.signal.reason;
}

async function followAll(following: Following, fail: (error: unknown) => void): Promise<void> {
  const { client, signal } = following;
  const followed = new Set<string>();
  let namespaces = await client.namespaces(signal);
  for (;;) {
    for (const namespace of namespaces.filter((name) => !followed.has(name))) {
      followed.add(namespace);
      followNamespace(following, namespace, "patient").catch((error) =>
        error instanceof Refusal && error.status === 404 ? followed.delete(namespace) : fail(error),
      );
    }
    await delay(RELIST_MS, undefined, { signal });
    namespaces = await client.namespaces(signal).catch((error) => {
      if (isFinal(error)) throw error;
      return [];
    });
  }
}

/** A strict follower gives up if its first connection fails. */
async function followNamespace(following: Following, namespace: string, start: "strict" | "patient"): Promise<never> {
  const { client, signal, onApproval, onNotice } = following;
  const pending = new Set<string>();
  let state: "new" | "connected" | "lost" = "new";
  for (;;) {
    try {
      const events = await client.events(namespace, signal);
      if (state === "lost") onNotice(`Watching ${namespace} again.`);
      state = "connected";
      // A new stream says nothing of what was decided while there was none.
      const caughtUp = new Set<string>();
      for (const id of pending) {
        const approval = await client.approval({ namespace, id }, signal);
        if (!approval.decision) continue;
        pending.delete(id);
        caughtUp.add(id);
        onApproval(approval);
      }
      for await (const approval of events) {
        if (caughtUp.has(approval.id) || (!approval.decision && pending.has(approval.id))) continue;
        if (approval.decision) pending.delete(approval.id);
        else pending.add(approval.id);
        onApproval(approval);
      }
    } catch (error) {
      if (signal.aborted || isFinal(error) || (state === "new" && start === "strict")) throw error;
    }
    if (state !== "lost") onNotice(`Lost the connection to the gate for ${namespace}; trying again.`);
    state = "lost";
    await delay(RECONNECT_MS, undefined, { signal });
  }
}

function isFinal(error: unknown): boolean {
  return error instanceof Refusal && error.status < 500;
}
