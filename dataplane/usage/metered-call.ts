// One call of a model, from its reservation to its line in the log.
import type { TokenUsage } from "../../crds/usage.ts";
import { codingOf } from "../../lib/http/codings.ts";
import { isEventStream } from "../../lib/http/headers.ts";
import type { EgressRecord } from "../../lib/store/tables/audit.ts";
import type { Estimate } from "../../lib/usage/estimate.ts";
import { modelIn, Reading } from "../../lib/usage/reading.ts";
import { costOf, sumOf } from "../../lib/usage/tokens.ts";
import type { Stage } from "../body/stages.ts";
import { type Secret, scrubWhole } from "../credentials/scrubber.ts";
import type { Response } from "../exchange/message.ts";
import { readingStage, withoutUsageEvent } from "./stages.ts";

/** What a call holds of the budgets of tokens that it is under. */
export interface Account {
  estimate: Estimate;
  /** Puts this in the place of the reservations. Without `exact`, a larger reservation stands. Returns the largest charge. */
  settle(tokens: number, exact: boolean): number;
  /** For a call that the origin begins by itself, which has reserved nothing. */
  another(): Account;
}

/** "free" if the origin has refused the call or never got it, and "answered" if its answer was read to the end. */
export type CallEnd = "free" | "answered" | "cut";

export class MeteredCall {
  readonly usage: TokenUsage;
  /** The path and query of its request. */
  readonly target: string;
  /** The answer is read before it is scrubbed of these. */
  readonly secrets: Secret[];
  readonly account?: Account;
  readonly #record: EgressRecord;
  #reading?: Reading;
  #ended = false;

  constructor(usage: TokenUsage, target: string, secrets: Secret[], record: EgressRecord, account?: Account) {
    this.usage = usage;
    this.target = target;
    this.secrets = secrets;
    this.#record = record;
    this.account = account;
  }

  /** Under a budget, an answer in a coding that cannot be read is withheld. */
  stages({ status, headers }: Response): Stage[] {
    const { at, optIn } = this.usage;
    if (status > 299) this.end("free");
    if (this.#ended || !at || (!this.account && codingOf(headers) === "unknown")) return [];
    const reading = new Reading(this.usage);
    this.#reading = reading;
    if (!isEventStream(headers)) return [readingStage(() => reading.json())];
    const stage = readingStage(() => reading.events());
    return optIn && this.account?.estimate.asking ? [stage, withoutUsageEvent(optIn, at)] : [stage];
  }

  /** Only the first end counts. */
  end(end: CallEnd, reading = this.#reading): void {
    if (this.#ended) return;
    this.#ended = true;
    const [record, account, tokens] = [this.#record, this.account, reading?.tokens];
    if (tokens) {
      const named = reading?.model ?? modelIn(this.target, this.usage);
      record.tokens = sumOf(record.tokens, tokens);
      record.model = named && scrubWhole(Buffer.from(named), this.secrets).toString();
    }
    if (!account) return;
    const cost = tokens ? costOf(tokens) : 0;
    if (end === "free" || (end === "answered" && tokens)) return void account.settle(cost, true);
    // A client that could keep usage from the gate must gain nothing by it. An error is not the client's doing.
    const { input, output } = account.estimate;
    const known = end === "answered" && (reading?.failed === true || !this.usage.limit);
    const charged = account.settle(known ? input + (reading?.failed ? 0 : output) : cost, known);
    if (charged > 0) record.estimatedTokens = (record.estimatedTokens ?? 0) + charged;
  }
}
