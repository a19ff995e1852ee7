// Sends the outbox. Each channel has lanes of its own, so a receiver that hangs delays nobody else's.
import { NAMESPACE_TOPIC } from "../../lib/approvals/announce.ts";
import { getApproval } from "../../lib/approvals/read.ts";
import { startLoop } from "../../lib/async/loop.ts";
import type { Channel } from "../../lib/notify/channel.ts";
import { eventOf } from "../../lib/notify/event.ts";
import {
  claim,
  dueChannels,
  fillOutbox,
  finish,
  type Notification,
  postpone,
  pruneOutbox,
  waitingBefore,
} from "../../lib/notify/outbox.ts";
import { logDatabaseError } from "../../lib/store/database.ts";
import type { Store } from "../../lib/store/store.ts";
import { type DeliveryOptions, deliver } from "./deliver.ts";

const POLL_MS = 1000;
const GATHER_MS = 50;
const PRUNE_MS = 10 * 60_000;
const FIRST_RETRY_MS = 2000;
const LONGEST_RETRY_MS = 60 * 60_000;
/** Slack takes about one message a second. */
const LANES = { webhook: 4, slack: 1 };
/** One sandbox may have 256 approvals open, and must not bury a Slack channel in them. */
const MAX_SLACK_WAITING = 10;

export interface NotifierOptions extends DeliveryOptions {
  store: Store;
  channels(): Channel[];
  consoleUrl?: string;
  /** Hears of a notification's first failure. */
  failed?(channel: Channel, why: string): void;
}

/** Doubles, with jitter, and respects a receiver's Retry-After. */
export function retryDelay(attempts: number, retryAfterMs = 0): number {
  const backoff = FIRST_RETRY_MS * 2 ** (attempts - 1) * (1 + Math.random() / 4);
  return Math.min(Math.max(backoff, retryAfterMs), LONGEST_RETRY_MS);
}

export function startNotifier(options: NotifierOptions): { close(): Promise<void> } {
  const { store, channels, consoleUrl } = options;
  const lanes = new Map<Promise<void>, string>();
  let failing = false;

  async function pass(closed: AbortSignal): Promise<void> {
    await fillOutbox(store.db, channels);
    const due = await dueChannels(store.db);
    failing = false;
    for (const { id, kind } of channels().filter((channel) => due.has(channel.id))) {
      if ([...lanes.values()].filter((busy) => busy === id).length >= LANES[kind]) continue;
      const lane: Promise<void> = drain(id, closed)
        .catch(report)
        .finally(() => lanes.delete(lane));
      lanes.set(lane, id);
    }
  }

  /** Ends at a failure, so that a receiver that is down gets about one call a pass. */
  async function drain(id: string, closed: AbortSignal): Promise<void> {
    while (!closed.aborted) {
      const channel = channels().find((any) => any.id === id);
      const notification = channel && (await claim(store.db, id));
      if (!channel || !notification || !(await attempt(channel, notification))) return;
    }
  }

  /** Returns false if the receiver failed. */
  async function attempt(channel: Channel, notification: Notification): Promise<boolean> {
    const { id, type, approval_id, namespace_uid, attempts } = notification;
    const approval = await getApproval(store, namespace_uid, approval_id);
    const pointless =
      channel.kind === "slack" &&
      type === "approval.requested" &&
      (approval?.state !== "pending" || (await waitingBefore(store.db, notification)) >= MAX_SLACK_WAITING);
    if (!approval || pointless) {
      await finish(store.db, notification);
      return true;
    }

    const failure = await deliver(options, channel, id, eventOf(notification, approval, consoleUrl));
    const abandoned = failure && (failure.gone || notification.overdue);
    if (failure && !abandoned) await postpone(store.db, notification, retryDelay(attempts, failure.retryAfterMs));
    else await finish(store.db, notification);

    store.log[failure ? "warn" : "info"]({
      event: `notification_${abandoned ? "abandoned" : failure ? "failed" : "sent"}`,
      channel: `${channel.namespace}/${channel.name}`,
      kind: channel.kind,
      owner: channel.tenant ? "tenant" : "platform",
      ...{ namespace: notification.namespace, approval: approval_id, type, attempts, reason: failure?.why },
    });
    if (failure && attempts === 1) options.failed?.(channel, failure.why);
    return !failure;
  }

  function report(error: Error): void {
    if (!failing) logDatabaseError(store.log, "notify", error);
    failing = true;
  }

  const passes = startLoop(pass, { everyMs: POLL_MS, gatherMs: GATHER_MS, atOnce: true, failed: report });
  const prunes = startLoop(() => pruneOutbox(store.db), { everyMs: PRUNE_MS, failed: report });
  const unsubscribe = store.bus.subscribe(NAMESPACE_TOPIC, passes.wake);
  return {
    /** Waits for the calls in flight, since one that was sent but not noted would be sent again. */
    async close(): Promise<void> {
      unsubscribe();
      await Promise.all([passes.stop(), prunes.stop()]);
      await Promise.all(lanes.keys());
    },
  };
}
