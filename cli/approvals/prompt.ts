import { EventEmitter, once } from "node:events";
import type { Writable } from "node:stream";
import { setTimeout as delay } from "node:timers/promises";
import { ApiRefusal } from "../../lib/api-calls.ts";
import type { Approval } from "../../lib/approvals/approval.ts";
import { printable } from "../../lib/terminal-text.ts";
import { card, outcome, shortId } from "./card.ts";
import { type Following, followApprovals } from "./follow.ts";
import { type Input, Keyboard } from "./keyboard.ts";
import { wholeCard } from "./whole.ts";

/** When a card is withdrawn, its answer may be on its way. The next card waits for that to arrive and be discarded. */
const WITHDRAWN_PAUSE_MS = 1500;

export interface PromptOptions extends Pick<Following, "client" | "namespace" | "signal"> {
  input: Input;
  output: Writable;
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
  const { client, output } = options;
  const ended = new AbortController();
  const signal = AbortSignal.any([options.signal, ended.signal]);
  const keyboard = new Keyboard(options.input);
  const queue = new Map<string, Queued>();
  const arrivals = new EventEmitter();
  /** Those whose outcome is not to be printed when its event comes: already reported, or asked elsewhere. */
  const reported = new Set<string>();
  /** While a card is up, news waits, so that it cannot push the card off the screen. */
  let heldNews: string[] | undefined;

  function hear(approval: Approval): void {
    if (!approval.decision) {
      queue.set(approval.id, { approval, decided: new AbortController() });
      arrivals.emit("arrival");
      return;
    }
    queue.get(approval.id)?.decided.abort();
    queue.delete(approval.id);
    if (!reported.delete(approval.id)) say(outcome(approval));
  }

  function say(news: string): void {
    if (heldNews) heldNews.push(news);
    else output.write(news);
  }

  async function run(): Promise<void> {
    try {
      for (;;) {
        const [next] = queue.values();
        if (!next) await once(arrivals, "arrival", { signal });
        else if ((await present(next)) === "withdrawn") await delay(WITHDRAWN_PAUSE_MS, undefined, { signal });
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      keyboard.close();
    }
  }

  async function present({ approval, decided }: Queued): Promise<"done" | "withdrawn"> {
    const moot = AbortSignal.any([signal, decided.signal]);
    if (await options.elsewhere?.(approval)) {
      if (queue.delete(approval.id)) reported.add(approval.id);
      return "done";
    }
    await keyboard.listen();
    const news: string[] = [];
    heldNews = news;
    try {
      if (moot.aborted) return "done";
      output.write(`\n${card(approval)}`);
      const result = await ask(approval, moot);
      // The event for this decision may come before or after the answer to our own request.
      if (result && !decided.signal.aborted) {
        reported.add(approval.id);
        news.unshift(outcome(result));
      }
      return "done";
    } catch (error) {
      if (!moot.aborted) throw error;
      output.write("\n");
      return "withdrawn";
    } finally {
      queue.delete(approval.id);
      keyboard.release();
      heldNews = undefined;
      output.write(news.join(""));
    }
  }

  /** Returns the decided approval, or undefined if it was left undecided. */
  async function ask(approval: Approval, moot: AbortSignal): Promise<Approval | undefined> {
    const more = approval.target.kind === "Host" ? "[r]ead only, " : approval.grantable ? "for the [s]ession, " : "";
    const choices = `[y]es, [n]o REASON, ${more}[v]iew all, [l]ater`;
    for (;;) {
      output.write(`Approve ${shortId(approval)}? ${choices}: `);
      const line = await keyboard.line(moot);
      const answer = line?.trim() ?? "later";
      if (/^l(ater)?$/i.test(answer)) {
        output.write(`${line === undefined ? "no input\n" : ""}${shortId(approval)} is still pending.\n`);
        return undefined;
      }
      try {
        if (/^y(es)?$/i.test(answer)) return await client.decide(approval, "APPROVED");
        if (/^r(ead( only)?)?$/i.test(answer) && approval.target.kind === "Host")
          return await client.decide(approval, "APPROVED", undefined, true);
        if (/^s(ession)?$/i.test(answer)) return await client.approveForSession(approval);
        const rejection = /^no?(?:[\s,:]+(.*))?$/i.exec(answer);
        if (rejection) return await client.decide(approval, "REJECTED", rejection[1]);
        if (/^v(iew)?$/i.test(answer)) output.write(await wholeCard(await client.withWholeBody(approval)));
      } catch (error) {
        output.write(`${printable((error as Error).message)}\n`);
        if (error instanceof ApiRefusal && [403, 404, 409].includes(error.status)) return undefined;
      }
    }
  }

  const asking = run();
  const onNotice = (message: string): void => say(`${printable(message)}\n`);
  const following = followApprovals({ ...options, signal, onApproval: hear, onNotice });
  try {
    await Promise.race([asking, following]);
  } finally {
    ended.abort();
    await Promise.allSettled([asking, following]);
  }
}
