import { FairQueue } from "../async/fair-queue.ts";
import type { Store } from "../store/store.ts";
import { APPROVAL_TOPIC } from "./announce.ts";
import { Parking } from "./parking.ts";
import type { Answer, ApprovalRequest, Asker } from "./request.ts";
import { revokeTickets, ticketPrefix } from "./tickets.ts";
import { Wait } from "./wait.ts";

/** The data plane's side of approvals. */
export class Approvals {
  readonly store: Store;
  readonly #parking: Parking;
  /** Fewer than the pool's connections, so that a flood of questions leaves some for decisions and tokens. */
  readonly #turns = new FairQueue(6, 3);
  readonly #waits = new Set<Wait>();
  #shuttingDown = false;

  constructor(store: Store) {
    this.store = store;
    this.#parking = new Parking(store);
  }

  /**
   * Parks a request until it is decided. "approved" means that this caller has consumed the approval, and no other
   * will. The signal says that the client has left. Rejects if the database fails before the row is written.
   */
  async ask(question: ApprovalRequest, signal: AbortSignal): Promise<Answer> {
    if (signal.aborted) return { outcome: "left" };
    const wait = new Wait(this.store, this.#parking, this.#turns, question);
    const leave = (): void => wait.leave();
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

  /** For `notifications/cancelled`: whatever waits with this call key, on any replica, answers "left". */
  async cancel(asker: Asker, call: string): Promise<void> {
    const { db, keyring, bus } = this.store;
    const prefix = ticketPrefix(keyring, asker, call);
    for (const wait of this.#waits) if (wait.tickets.some((ticket) => ticket.startsWith(prefix))) wait.leave();
    for (const id of await revokeTickets(db, asker, prefix)) bus.publish(APPROVAL_TOPIC, id);
  }

  /** For shutdown: expires and answers what is parked here, and whatever would park from now on. */
  async expireParked(): Promise<void> {
    this.#shuttingDown = true;
    for (const wait of this.#waits) wait.shutDown();
    await Promise.allSettled([...this.#waits].map(({ answer }) => answer));
  }

  close(): void {
    this.#shuttingDown = true;
    this.#parking.close();
    for (const wait of this.#waits) wait.giveUp();
  }
}
