// The calls of a model on one WebSocket. Each end that the origin reports is taken for that of the oldest call.
import type { EgressRecord } from "../../lib/store/tables/audit.ts";
import { isAnswering, Reading } from "../../lib/usage/reading.ts";
import { type CallEnd, MeteredCall } from "./metered-call.ts";

const MAX_OPEN = 256;

interface Open {
  call: MeteredCall;
  ended?(): void;
}

export class MeteredSocket {
  /** It gets the tokens of calls that no message has begun, such as the answer to speech. */
  readonly #handshake: EgressRecord;
  readonly #open: Open[] = [];
  /** How many of those the origin has begun. */
  #begun = 0;
  /** How many other messages an error could be about. */
  #others = 0;
  /** The last message, whose budgets are the socket's. */
  #last?: MeteredCall;
  #closed = false;

  constructor(handshake: EgressRecord) {
    this.#handshake = handshake;
  }

  /** Call it before a message goes out. For one that calls the model, it resolves when the call has ended. */
  send(call: MeteredCall, message: Buffer): Promise<void> | undefined {
    if (!this.#last?.account || call.account) this.#last = call;
    const { usage, account } = call;
    const idle = account
      ? account.estimate.idle
      : usage.answering || new Reading(usage).start(message).type !== usage.messages?.call;
    if (!idle) return new Promise((ended) => this.#add({ call, ended }));
    this.#others++;
    call.end("free");
    return undefined;
  }

  hear(message: Buffer): void {
    if (!this.#last) return;
    const { usage } = this.#last;
    const reading = new Reading(usage).message(message);
    const { type = "", tokens } = reading;
    const { begun, refused, ended = [] } = usage.messages ?? {};
    // So that a client which leaves before the counts come is charged the estimate.
    if (this.#open.length === 0 && isAnswering(usage, message)) this.#add({ call: this.#unasked(this.#last) });
    if (type === begun) {
      if (++this.#begun > this.#open.length) this.#add({ call: this.#unasked(this.#last) });
    } else if (type === refused) {
      // Otherwise a client could have its reservation back by sending nonsense.
      if (this.#others > 0) this.#others--;
      else this.#end(this.#begun, "free");
    } else if (this.#open.length > 0 && (usage.messages ? ended.includes(type) : tokens))
      this.#end(0, "answered", reading);
    else if (tokens) this.#unasked(this.#last).end("answered", reading);
  }

  close(): void {
    this.#closed = true;
    while (this.#open.length > 0) this.#end(0, "cut");
  }

  #unasked({ usage, target, secrets, account }: MeteredCall): MeteredCall {
    return new MeteredCall(usage, target, secrets, this.#handshake, account?.another());
  }

  #add(open: Open): void {
    if (this.#open.push(open) > MAX_OPEN || this.#closed) this.#end(0, "cut");
  }

  #end(index: number, end: CallEnd, reading?: Reading): void {
    const [open] = this.#open.splice(index, 1);
    if (index < this.#begun) this.#begun--;
    open?.call.end(end, reading);
    open?.ended?.();
  }
}
