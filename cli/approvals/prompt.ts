import { EventEmitter, once } from "node:events";
import type { Writable } from "node:stream";
import { setTimeout as delay } from "node:timers/promises";
import { ApiRefusal } from "../../lib/api-calls.ts";
import type { Approval } from "../../lib/approvals/approval.ts";
import { printable } from "../../lib/terminal-text.ts";
import type { ApiClient } from "../client/api-client.ts";
import { card, outcome, shortId } from "./card.ts";
import { followApprovals } from "./follow.ts";
import { type Input, Keyboard } from "./keyboard.ts";

/** When a card is withdrawn, its answer may be on its way. The next card waits for that to arrive and be discarded. */
const WITHDRAWN_PAUSE_MS = 1500;

export interface PromptOptions {
  client: ApiClient;
  input: Input;
  output: Writable;
  signal: AbortSignal;
  namespace?: string;
  /** Says whether it has put the question somewhere else, so that the terminal is left alone. */
  elsewhere?(approval: Approval): Promise<boolean>;
}

interface Queued {
  approval: Approval;
  /** Aborted once the approval is decided, by anyone. */
  decided: AbortController;
}

/** Shows each pending approval as a card and asks for a decision, until the signal aborts. */
export async function promptApprovals(options: PromptOptions): Promise<void> {
  const ended = new AbortController();
  const signal = AbortSignal.any([options.signal, ended.signal]);
  const prompt = new Prompt({ ...options, signal });
  const asking = prompt.run();
  const following = followApprovals({
    ...options,
    signal,
    onApproval: (approval) => prompt.hear(approval),
    onNotice: (message) => prompt.say(`${printable(message)}\n`),
  });
  try {
    await Promise.race([asking, following]);
  } finally {
    ended.abort();
    await Promise.allSettled([asking, following]);
  }
}

class Prompt {
  readonly #options: PromptOptions;
  readonly #keyboard: Keyboard;
  readonly #queue = new Map<string, Queued>();
  readonly #arrivals = new EventEmitter();
  /** Those whose outcome is not to be printed when its event comes: already reported, or asked elsewhere. */
  readonly #reported = new Set<string>();
  /** While a card is up, news waits, so that it cannot push the card off the screen. */
  #heldNews?: string[];

  constructor(options: PromptOptions) {
    this.#options = options;
    this.#keyboard = new Keyboard(options.input);
  }

  hear(approval: Approval): void {
    if (!approval.decision) {
      this.#queue.set(approval.id, { approval, decided: new AbortController() });
      this.#arrivals.emit("arrival");
      return;
    }
    this.#queue.get(approval.id)?.decided.abort();
    this.#queue.delete(approval.id);
    if (!this.#reported.delete(approval.id)) this.say(outcome(approval));
  }

  say(news: string): void {
    if (this.#heldNews) this.#heldNews.push(news);
    else this.#options.output.write(news);
  }

  async run(): Promise<void> {
    const { signal } = this.#options;
    try {
      for (;;) {
        const [next] = this.#queue.values();
        if (!next) await once(this.#arrivals, "arrival", { signal });
        else if ((await this.#present(next)) === "withdrawn") await delay(WITHDRAWN_PAUSE_MS, undefined, { signal });
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      this.#keyboard.close();
    }
  }

  async #present({ approval, decided }: Queued): Promise<"done" | "withdrawn"> {
    const { output, signal } = this.#options;
    const moot = AbortSignal.any([signal, decided.signal]);
    if (await this.#options.elsewhere?.(approval)) {
      if (this.#queue.delete(approval.id)) this.#reported.add(approval.id);
      return "done";
    }
    await this.#keyboard.listen();
    const news: string[] = [];
    this.#heldNews = news;
    try {
      if (moot.aborted) return "done";
      output.write(`\n${card(approval)}`);
      const result = await this.#ask(approval, moot);
      // The event for this decision may come before or after the answer to our own request.
      if (result && !decided.signal.aborted) {
        this.#reported.add(approval.id);
        news.unshift(outcome(result));
      }
      return "done";
    } catch (error) {
      if (!moot.aborted) throw error;
      output.write("\n");
      return "withdrawn";
    } finally {
      this.#queue.delete(approval.id);
      this.#keyboard.release();
      this.#heldNews = undefined;
      output.write(news.join(""));
    }
  }

  /** Returns the decided approval, or undefined if it was left undecided. */
  async #ask(approval: Approval, moot: AbortSignal): Promise<Approval | undefined> {
    const { client, output } = this.#options;
    const choices = `[y]es, [n]o REASON, ${approval.grantable ? "for the [s]ession, " : ""}[v]iew all, [l]ater`;
    for (;;) {
      output.write(`Approve ${shortId(approval)}? ${choices}: `);
      const line = await this.#keyboard.line(moot);
      const answer = line?.trim() ?? "later";
      if (/^l(ater)?$/i.test(answer)) {
        output.write(`${line === undefined ? "no input\n" : ""}${shortId(approval)} is still pending.\n`);
        return undefined;
      }
      try {
        if (/^y(es)?$/i.test(answer)) return await client.decide(approval, "APPROVED");
        if (/^s(ession)?$/i.test(answer)) return await client.approveForSession(approval);
        const rejection = /^no?(?:[\s,:]+(.*))?$/i.exec(answer);
        if (rejection) return await client.decide(approval, "REJECTED", rejection[1]);
        if (/^v(iew)?$/i.test(answer)) output.write(card(await client.withWholeBody(approval), { full: true }));
      } catch (error) {
        output.write(`${printable((error as Error).message)}\n`);
        if (error instanceof ApiRefusal && [403, 404, 409].includes(error.status)) return undefined;
      }
    }
  }
}
