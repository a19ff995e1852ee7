import { once } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import type { FairQueue } from "../async/fair-queue.ts";
import { fromNow, logDatabaseError } from "../store/database.ts";
import { DatabaseDown } from "../store/database-down.ts";
import type { Store } from "../store/store.ts";
import { READ_ONLY } from "./approval.ts";
import { consume, giveBack } from "./consume.ts";
import { type LatelyCovered, takeCovered } from "./covered.ts";
import { BacklogFull, type Entry, enter } from "./enter.ts";
import { type Parking, POLL_MS, type Progress } from "./parking.ts";
import { expireForShutdown, expireLapsed, withId } from "./record-decision.ts";
import type { Answer, ApprovalRequest } from "./request.ts";
import { sessionOf } from "./sessions.ts";
import { issueTicket, withdrawTickets } from "./tickets.ts";
import type { Departure, Waiters } from "./waiters.ts";

/** How long the database has to confirm an expiry, before the request is answered without it. */
const CONFIRM_MS = 1000;

/** One request's wait for a decision. */
export class Wait {
  readonly tickets: string[];
  readonly answer: Promise<Answer>;
  readonly #store: Store;
  readonly #parking: Parking;
  readonly #queue: FairQueue;
  readonly #waiters: Waiters;
  readonly #covered: LatelyCovered;
  readonly #who: Pick<Departure, "waiter" | "sandboxUid">;
  /** Aborted when the request is answered without the database's word. The reason is "left" or "expired". */
  readonly #over = new AbortController();
  readonly #timers: NodeJS.Timeout[] = [];
  #approval?: string;
  #decided?: Pick<Progress, "decided_by" | "decided_via" | "grant_id">;
  /** Set once it has tried to consume an approval. */
  #receipt?: string;
  /** Set while it may be on a row whose id it has not heard. */
  #entering = false;
  #leftBecause?: string;
  #shuttingDown = false;

  constructor(
    store: Store,
    parking: Parking,
    queue: FairQueue,
    waiters: Waiters,
    covered: LatelyCovered,
    request: ApprovalRequest,
  ) {
    this.#store = store;
    this.#parking = parking;
    this.#queue = queue;
    this.#waiters = waiters;
    this.#covered = covered;
    this.#who = { waiter: waiters.add(), sandboxUid: request.sandboxUid };
    this.tickets = request.calls.map((call) => issueTicket(store.keyring, request, call));
    this.#after(request.timeoutSeconds * 1000 + CONFIRM_MS, () => this.giveUp());
    const interruption = once(this.#over.signal, "abort").then(() => this.#interrupted());
    const run = this.#run(request);
    this.answer = Promise.race([interruption, run]).finally(() => {
      for (const timer of this.#timers) clearTimeout(timer);
    });
    // After the run, which may give back what it has consumed: a consumed approval without a waiter is "unknown".
    const depart = (): Promise<void> => run.catch(() => {}).then(() => this.#depart());
    void this.answer.then(({ outcome }) => (outcome === "approved" ? this.#release(request) : depart()), depart);
  }

  leave(because: string): void {
    this.#leftBecause ??= because;
    this.#over.abort("left");
  }

  giveUp(): void {
    this.#over.abort("expired");
  }

  shutDown(): void {
    this.#shuttingDown = true;
    this.#after(CONFIRM_MS, () => this.giveUp());
    this.#wake();
  }

  #release(request: ApprovalRequest): void {
    request.released((outcome) => {
      this.#waiters.depart({ ...this.#who, approval: this.#approval, outcome });
      this.#waiters.forget(this.#who.waiter);
    });
  }

  #depart(): void {
    const because = this.#leftBecause ?? "approval_expired";
    if (this.#approval) this.#waiters.depart({ ...this.#who, approval: this.#approval, because });
    if (this.#entering) this.#waiters.depart(this.#who);
    this.#waiters.forget(this.#who.waiter);
  }

  #interrupted(): Answer {
    if (this.#over.signal.reason === "left") return { outcome: "left" };
    if (!this.#approval) throw new DatabaseDown("The database did not record the approval in time.");
    return { outcome: "expired", approval: this.#approval };
  }

  async #run(request: ApprovalRequest): Promise<Answer> {
    const { db } = this.#store;
    const session = await sessionOf(this.#store, request);
    if (!session) return { outcome: "no_session" };
    const asking = { asked: request, session, tickets: this.tickets, waiter: this.#who.waiter };
    const { signal } = this.#over;
    const answer = (this.#covered.has(asking) && (await this.#take(asking))) || (await this.#park(asking));
    if (answer && !signal.aborted) return this.#tell(request, answer);
    if (this.#approval && this.#receipt) await giveBack(db, this.#approval, this.#receipt);
    // A client that keeps leaving and retrying must not make the row grow.
    if (this.#approval && signal.reason === "left") await withdrawTickets(db, this.#approval, this.tickets);
    return this.#interrupted();
  }

  async #take(asking: Omit<Entry, "deadline">): Promise<Answer | undefined> {
    const taken = await this.#write(asking, () => takeCovered(this.#store, asking));
    if (!taken) {
      this.#covered.note(asking, false);
      return undefined;
    }
    this.#approval = taken.id;
    this.#receipt = asking.waiter;
    this.#decided = taken;
    return { outcome: "approved", approval: taken.id };
  }

  /** Undefined once the wait is over without an answer. */
  async #park(asking: Omit<Entry, "deadline">): Promise<Answer | undefined> {
    const timeoutMs = asking.asked.timeoutSeconds * 1000;
    const { deadline } = await this.#store.db.selectNoFrom(fromNow(timeoutMs).as("deadline")).executeTakeFirstOrThrow();
    this.#after(timeoutMs, () => this.#wake());
    const entry = { ...asking, deadline };
    const { signal } = this.#over;
    while (!signal.aborted) {
      try {
        if (this.#approval) {
          const answer = await this.#step(this.#approval, entry);
          if (!answer) continue;
          const { grant_id, decided_via } = this.#decided ?? {};
          this.#covered.note(entry, Boolean(grant_id) || decided_via === "PRE_APPROVAL");
          return answer;
        } else this.#approval = await this.#enter(entry);
      } catch (error) {
        if (signal.aborted) break;
        if (error instanceof BacklogFull) return { outcome: "backlog_full" };
        if (!this.#approval) throw error;
        logDatabaseError(this.#store.log, "wait", error as Error);
        await delay(POLL_MS, undefined, { signal }).catch(() => {});
      }
    }
    return undefined;
  }

  #tell(request: ApprovalRequest, answer: Answer): Answer {
    const { decided_by: by, decided_via: via, grant_id: grant } = this.#decided ?? {};
    if ("approval" in answer)
      request.decided?.({ decidedBy: by ?? undefined, decidedVia: via ?? undefined, grant: grant ?? undefined });
    return answer;
  }

  #enter(entry: Entry): Promise<string | undefined> {
    return this.#write(entry, () => enter(this.#store, entry));
  }

  #write<T>({ asked }: Pick<Entry, "asked">, write: () => Promise<T>): Promise<T> {
    return this.#queue.take(asked.namespaceUid, this.#over.signal, async () => {
      await this.#waiters.renew();
      this.#entering = true;
      const written = await write().catch((error) => {
        this.#entering = !(error instanceof BacklogFull);
        throw error;
      });
      this.#entering = false;
      return written;
    });
  }

  /** Waits until there is something to do, and does it. Undefined means: look again. */
  async #step(approval: string, entry: Entry): Promise<Answer | undefined> {
    const cancelled = ({ calls }: Progress): boolean => {
      const held = new Set(calls);
      return !this.tickets.every((ticket) => held.has(ticket));
    };
    const outOfTime = ({ now }: Progress): boolean => this.#shuttingDown || now >= entry.deadline;
    const progress = await this.#parking.until(
      approval,
      this.tickets,
      (progress) => progress.decision !== null || !progress.open || cancelled(progress) || outOfTime(progress),
      this.#over.signal,
    );

    this.#over.signal.throwIfAborted();
    this.#decided = progress;
    if (cancelled(progress)) {
      this.leave("cancelled");
      return undefined;
    }
    if (progress.decision === null) {
      if (!progress.open) await expireLapsed(this.#store, withId(approval));
      else if (this.#shuttingDown) await expireForShutdown(this.#store, approval);
      // The approval is another request's, and has longer to run than this one.
      else return { outcome: "expired", approval };
      return undefined;
    }
    if (progress.stopped) {
      this.#leftBecause ??= "stopped";
      return { outcome: "stopped", approval };
    }
    if (!progress.sessionLive) return { outcome: "no_session" };
    if (progress.decision === "EXPIRED") return { outcome: "expired", approval };
    if (progress.decision === "REJECTED") {
      await this.#consume(approval);
      return { outcome: "rejected", approval, reason: progress.reason ?? undefined };
    }
    // The answer about a host is its grant, which serves every request that waits.
    if (entry.asked.target.kind === "Host")
      return { outcome: "approved", approval, readOnly: progress.reason === READ_ONLY };
    if (this.#receipt && progress.calls.includes(this.#receipt)) return { outcome: "approved", approval };
    if (progress.unconsumed) return (await this.#consume(approval)) ? { outcome: "approved", approval } : undefined;
    return outOfTime(progress) ? { outcome: "expired", approval } : this.#askAnew(approval, entry);
  }

  async #consume(approval: string): Promise<boolean> {
    const { signal } = this.#over;
    signal.throwIfAborted();
    this.#receipt = this.#who.waiter;
    const consumed = await consume(this.#store.db, approval, this.tickets, this.#receipt);
    signal.throwIfAborted();
    return consumed;
  }

  /**
   * An identical request has used the approval, or its grant is gone.
   * The tickets leave its row last, so that no cancellation is missed.
   */
  async #askAnew(used: string, entry: Entry): Promise<undefined> {
    const approval = await this.#enter(entry);
    if (!approval) return;
    // Should the next step fail, the new row is still to be left.
    this.#entering = true;
    if (!(await withdrawTickets(this.#store.db, used, this.tickets))) this.leave("cancelled");
    this.#entering = false;
    this.#waiters.depart({ ...this.#who, approval: used });
    this.#approval = approval;
  }

  #wake(): void {
    if (this.#approval) this.#parking.wake(this.#approval);
  }

  #after(ms: number, act: () => void): void {
    if (!this.#over.signal.aborted) this.#timers.push(setTimeout(act, ms));
  }
}
