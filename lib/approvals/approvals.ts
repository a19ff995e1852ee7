import { setTimeout as delay } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import { FairQueue } from "../async/fair-queue.ts";
import { type Loop, startLoop } from "../async/loop.ts";
import { logDatabaseError } from "../store/database.ts";
import type { Store } from "../store/store.ts";
import { APPROVAL_TOPIC } from "./announce.ts";
import { LatelyCovered } from "./covered.ts";
import { Parking, POLL_MS } from "./parking.ts";
import type { Answer, ApprovalRequest, Asker } from "./request.ts";
import { revokeTickets, ticketPrefix } from "./tickets.ts";
import { Wait } from "./wait.ts";
import { Waiters } from "./waiters.ts";

/**
 * @limit approvals :: New approvals that are being written :: {WRITING.all}, and {WRITING.namespace} for a namespace
 * :: Later ones wait, and namespaces take turns
 */
const WRITING = { all: 6, namespace: 3 };

/** Carries the ticket prefix of a cancelled call that the database has not heard of. */
const CANCEL_TOPIC = "cancelled-call";

/** The data plane's side of approvals. */
export class Approvals {
  readonly #store: Store;
  readonly #parking: Parking;
  readonly #waiters: Waiters;
  /** Fewer than the pool's connections, so that a flood of requests leaves some for decisions and tokens. */
  readonly #queue = new FairQueue(WRITING.all, WRITING.namespace);
  readonly #covered = new LatelyCovered();
  readonly #waits = new Set<Wait>();
  /** Cancelled calls whose tickets are still in the database, by prefix. */
  readonly #unrevoked = new LRUCache<string, Asker>({ max: 10_000 });
  readonly #retrying: Loop;
  readonly #unsubscribe: () => void;
  #shuttingDown = false;

  constructor(store: Store) {
    this.#store = store;
    this.#parking = new Parking(store);
    this.#waiters = new Waiters(store);
    this.#unsubscribe = store.bus.subscribe(CANCEL_TOPIC, (prefix) => this.#leave(prefix));
    this.#retrying = startLoop(() => this.#revoke([...this.#unrevoked.entries()]), { everyMs: POLL_MS });
  }

  /**
   * Parks a request until it is decided. "approved" means that this caller has consumed the approval, and no other
   * will. The signal says that the client has left, or has as its reason the code with which the gate has refused it.
   * Rejects if the database fails before the row is written.
   */
  async ask(request: ApprovalRequest, signal: AbortSignal): Promise<Answer> {
    if (signal.aborted) return { outcome: "left" };
    const wait = new Wait(this.#store, this.#parking, this.#queue, this.#waiters, this.#covered, request);
    const leave = (): void => wait.leave(typeof signal.reason === "string" ? signal.reason : "client_left");
    signal.addEventListener("abort", leave);
    this.#waits.add(wait);
    if (this.#shuttingDown) wait.shutDown();
    try {
      return await wait.answer;
    } finally {
      this.#waits.delete(wait);
      signal.removeEventListener("abort", leave);
    }
  }

  /**
   * Whatever waits with one of these keys, on any replica, answers "left". It never fails: if the database does not
   * answer in a moment, the other replicas hear of it on the bus, and the database once it is back.
   */
  async cancel(asker: Asker, ...calls: string[]): Promise<void> {
    const prefixes = calls.map((call) => ticketPrefix(this.#store.keyring, asker, call));
    for (const prefix of prefixes) this.#leave(prefix);
    const revoking = this.#revoke(prefixes.map((prefix) => [prefix, asker]));
    if (await Promise.race([revoking, delay(POLL_MS, false, { ref: false })])) return;
    for (const prefix of prefixes) {
      this.#store.bus.publish(CANCEL_TOPIC, prefix);
      this.#unrevoked.set(prefix, asker);
    }
  }

  /** For shutdown: expires and answers what is parked here, and whatever would park from now on. */
  async expireParked(): Promise<void> {
    this.#shuttingDown = true;
    for (const wait of this.#waits) wait.shutDown();
    await Promise.allSettled([...this.#waits].map(({ answer }) => answer));
  }

  /** Resolves once the outcomes that have been reported are written, or after a moment. */
  async close(): Promise<void> {
    this.#shuttingDown = true;
    this.#parking.close();
    this.#unsubscribe();
    void this.#retrying.stop();
    for (const wait of this.#waits) wait.giveUp();
    await this.#waiters.close();
  }

  #leave(prefix: string): void {
    for (const wait of this.#waits)
      if (wait.tickets.some((ticket) => ticket.startsWith(prefix))) wait.leave("cancelled");
  }

  async #revoke(cancelled: [prefix: string, Asker][]): Promise<boolean> {
    const { db, bus, log } = this.#store;
    try {
      for (const [prefix, asker] of cancelled) {
        for (const id of await revokeTickets(db, asker, prefix)) bus.publish(APPROVAL_TOPIC, id);
        this.#unrevoked.delete(prefix);
      }
      return true;
    } catch (error) {
      logDatabaseError(log, "cancel", error as Error);
      return false;
    }
  }
}
