import { EventEmitter, once } from "node:events";
import type { Writable } from "node:stream";
import { setTimeout as delay } from "node:timers/promises";
import { ApiRefusal } from "../../lib/api-calls.ts";
import type { Approval } from "../../lib/approvals/approval.ts";
import { namesResource, releasesMore } from "../../lib/approvals/covers.ts";
import { isSettled } from "../../lib/approvals/outcome.ts";
import { printable } from "../../lib/terminal-text.ts";
import type { ApiClient } from "../client/api-client.ts";
import type { Gate } from "../client/local-gates.ts";
import { card, duplicateNews, lost, outcome, shortId } from "./card.ts";
import type { Feed } from "./feed.ts";
import { previewText } from "./grant.ts";
import { Keyboard } from "./keyboard.ts";
import { wholeCard } from "./whole.ts";

/** When a card is withdrawn, its answer may be on its way. The next card waits for that to arrive and be discarded. */
const WITHDRAWN_PAUSE_MS = 1500;

/** A sandbox can make its requests come and go at will, and must not push its card off the screen with that. */
const MAX_UPDATES = 3;

export interface PromptOptions {
  feed: Feed;
  signal: AbortSignal;
  input: NodeJS.ReadableStream;
  output: Writable;
}

interface Queued {
  gate: Gate;
  approval: Approval;
  /** Aborted once the approval is decided, by anyone, or its gate has gone. */
  decided: AbortController;
}

/** Shows each pending approval as a card and asks for a decision, until the signal aborts. */
export async function promptApprovals(options: PromptOptions): Promise<void> {
  const { output } = options;
  const ended = new AbortController();
  const signal = AbortSignal.any([options.signal, ended.signal]);
  const keyboard = new Keyboard(options.input);
  const queue = new Map<string, Queued>();
  const arrivals = new EventEmitter();
  /** The last line about each approval that was decided here, which its event is not to repeat. */
  const told = new Map<string, string>();
  /** Set while a card's question waits for its answer. */
  let question: { id: string; text: string; updates: number } | undefined;
  /** While a card is up, news waits, so that it cannot push the card off the screen. */
  let heldNews: string[] | undefined;

  function hear(gate: Gate, approval: Approval, before?: Approval): void {
    if (approval.decision) conclude(approval);
    else if (before) update(approval, before);
    else enqueue(gate, approval);
  }

  function withdraw(id: string): void {
    queue.get(id)?.decided.abort();
    queue.delete(id);
  }

  function onLost(approval: Approval): void {
    withdraw(approval.id);
    told.delete(approval.id);
    say(lost(approval));
  }

  function conclude(approval: Approval): void {
    const { id } = approval;
    withdraw(id);
    // Its outcome follows at once, as a rule.
    const passing = approval.outcome?.state === "sending";
    if (!passing && told.get(id) !== outcome(approval)) say(outcome(approval));
    if (isSettled(approval)) told.delete(id);
  }

  function enqueue(gate: Gate, approval: Approval): void {
    queue.set(approval.id, { gate, approval, decided: new AbortController() });
    arrivals.emit("arrival");
  }

  function update(approval: Approval, before: Approval): void {
    const queued = queue.get(approval.id);
    if (queued) queued.approval = approval;
    const news = duplicateNews(approval, before);
    if (news && question?.id === approval.id && question.updates++ < MAX_UPDATES)
      output.write(`\n${news}${question.text}`);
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

  async function present(queued: Queued): Promise<"done" | "withdrawn"> {
    const { gate, approval, decided } = queued;
    const moot = AbortSignal.any([signal, decided.signal]);
    await keyboard.listen();
    const news: string[] = [];
    heldNews = news;
    try {
      if (moot.aborted) return "done";
      output.write(`\n${card(queued.approval, { run: gate.run })}`);
      const result = await ask(gate.client, approval, moot);
      // The event for this decision may come before or after the answer to our own request.
      if (result && !decided.signal.aborted) {
        told.set(approval.id, outcome(result));
        news.unshift(outcome(result));
      }
      return "done";
    } catch (error) {
      if (!moot.aborted) throw error;
      output.write("\n");
      return "withdrawn";
    } finally {
      question = undefined;
      queue.delete(approval.id);
      keyboard.release();
      heldNews = undefined;
      output.write(news.join(""));
    }
  }

  /** Returns the decided approval, or undefined if it was left undecided. */
  async function ask(client: ApiClient, approval: Approval, moot: AbortSignal): Promise<Approval | undefined> {
    const grants = `for the [s]ession, ${namesResource(approval) ? "[w]ider, " : ""}`;
    const more = approval.target.kind === "Host" ? "[r]ead only, " : approval.grantable ? grants : "";
    const changed = approval.actions.some(({ change }) => change);
    const choices = `[y]es${changed ? " once, [a]ccept the change" : ""}, [n]o REASON, ${more}[v]iew all, [l]ater`;
    const asking = { id: approval.id, text: `Approve ${shortId(approval)}? ${choices}: `, updates: 0 };
    for (;;) {
      output.write(asking.text);
      question = asking;
      const line = await keyboard.line(moot);
      question = undefined;
      const answer = line?.trim() ?? "later";
      if (/^l(ater)?$/i.test(answer)) {
        output.write(`${line === undefined ? "no input\n" : ""}${shortId(approval)} is still pending.\n`);
        return undefined;
      }
      try {
        if (/^y(es)?$/i.test(answer)) return await client.decide(approval, "APPROVED");
        if (/^r(ead( only)?)?$/i.test(answer) && approval.target.kind === "Host")
          return await client.decide(approval, "APPROVED", undefined, { readOnly: true });
        if (/^a(ccept)?$/i.test(answer) && changed)
          return await client.decide(approval, "APPROVED", undefined, { accept: true });
        const wider = /^w(ider)?$/i.test(answer) && namesResource(approval);
        const granted = (wider || /^s(ession)?$/i.test(answer)) && (await grant(client, approval, wider, moot));
        if (granted) return granted;
        const rejection = /^no?(?:[\s,:]+(.*))?$/i.exec(answer);
        if (rejection) return await client.decide(approval, "REJECTED", rejection[1]);
        if (/^v(iew)?$/i.test(answer)) output.write(await wholeCard(await client.withWholeBody(approval)));
      } catch (error) {
        if (error === moot.reason || (error as Error).name === "AbortError") throw error;
        output.write(`${printable((error as Error).message)}\n`);
        if (error instanceof ApiRefusal && error.code === "preview_outdated") continue;
        if (error instanceof ApiRefusal && [403, 404, 409].includes(error.status)) return undefined;
      }
    }
  }

  /** It asks again before a wider grant, or one that sends more than the request on the card. */
  async function grant(
    client: ApiClient,
    approval: Approval,
    anyResource: boolean,
    moot: AbortSignal,
  ): Promise<Approval | undefined> {
    const preview = await client.previewGrant(approval, anyResource);
    if (anyResource || releasesMore(preview)) {
      // What was typed before the list was there is no answer to it.
      keyboard.release();
      await keyboard.listen();
      output.write(`${previewText(preview)}Make this grant? [y]es, [n]o: `);
      if (!/^y(es)?$/i.test((await keyboard.line(moot))?.trim() ?? "")) return undefined;
    }
    return client.approveForSession(approval, { anyResource, releases: preview.releases.map(({ id }) => id) });
  }

  const asking = run();
  const onNotice = (message: string): void => say(`${printable(message)}\n`);
  const following = options.feed({ signal, onApproval: hear, onLost, onNotice });
  try {
    await Promise.race([asking, following]);
  } finally {
    ended.abort();
    await Promise.allSettled([asking, following]);
  }
}
