// The client's side of a WebSocket whose messages are judged. They go through the gate one at a time, in their order.
import { setImmediate as nextTurn } from "node:timers/promises";
import { fillRefusal } from "../../../lib/policy/protocols/websocket/refusal.ts";
import type { ForwardPlan } from "../../assess/facts.ts";
import { Cancellation } from "../../exchange/cancellation.ts";
import type { Exchange } from "../../exchange/exchange.ts";
import { NO_TRAILERS } from "../../exchange/message.ts";
import { badRequest, type Refusal } from "../../exchange/refusal.ts";
import { Reservation } from "../../limits/reservation.ts";
import type { Call } from "../protocol.ts";
import { closeFrame, type Message, OPCODES } from "./frames.ts";
import type { Link } from "./link.ts";
import { asRequest } from "./message.ts";
import { chargeOf, MessageReader } from "./reader.ts";

/** The client is read on behind a message that waits, so that its pongs pass and its leaving is seen. */
const READ_AHEAD_BYTES = 1024 * 1024;

const TOO_SLOW = badRequest("body_time", "a message on its WebSocket did not arrive in time");
const GOING_AWAY = closeFrame(1001);

const overtakes = ({ opcode }: Message): boolean => opcode === OPCODES.ping || opcode === OPCODES.pong;

export class ClientMessages {
  readonly #handshake: Call;
  readonly #plan: ForwardPlan;
  readonly #link: Link;
  readonly #room: Reservation;
  readonly #reader: MessageReader;
  /** The end of the queue. */
  #last: Promise<unknown> = Promise.resolve();
  #queuedBytes = 0;
  #current?: Cancellation;
  /** Set once no message can be delivered any more. */
  #closed = false;
  #deadline?: NodeJS.Timeout;

  constructor(handshake: Call, plan: ForwardPlan, link: Link) {
    this.#handshake = handshake;
    this.#plan = plan;
    this.#link = link;
    this.#room = new Reservation(handshake.body.limits, handshake.body.sandboxUid);
    this.#reader = new MessageReader(this.#room, true);
    for (const event of ["closing", "finish", "over"]) link.once(event, () => this.#withdraw());
    link.once("close", () => void this.#last.then(() => this.#room.release()));
  }

  async take(chunk: Buffer): Promise<void> {
    if (this.#reader.fault) return;
    const messages = this.#reader.read(chunk);
    const pings = messages.filter(overtakes);
    if (pings.length < messages.length || !this.#reader.partial) this.#stopClock();
    let begun: Promise<unknown> | undefined;
    for (const message of messages) if (!overtakes(message)) begun = this.#enqueue(message);
    const { fault } = this.#reader;
    if (fault) return this.#fail(fault);

    if (pings.length > 0) await this.#link.toOrigin(pings);
    for (const ping of pings) this.#room.refund(chargeOf(ping));
    if (this.#queuedBytes > READ_AHEAD_BYTES) await begun;
    if (this.#reader.partial && !this.#closed) this.#startClock();
  }

  /** Resolves when the message's turn has come. */
  #enqueue(message: Message): Promise<unknown> {
    const charge = chargeOf(message);
    // One read can hold thousands of messages, and other sandboxes must not wait for them all.
    const begun = this.#queuedBytes > 0 ? this.#last.then(() => nextTurn()) : this.#last;
    this.#queuedBytes += charge;
    this.#last = begun
      .then(() => {
        this.#queuedBytes -= charge;
        return message.opcode === OPCODES.close ? this.#passClose(message) : this.#judge(message);
      })
      .catch((error: Error) => this.#link.destroy(error))
      .finally(() => this.#room.refund(charge));
    return begun;
  }

  #passClose(frame: Message): Promise<unknown> {
    this.#withdraw();
    return this.#link.toOrigin([frame]);
  }

  #judge(message: Message): Promise<void> | undefined {
    if (this.#closed) return undefined;
    const { route, injection, verdict, credential } = this.#plan;
    this.#current = new Cancellation();
    const exchange: Exchange = {
      ...asRequest(this.#handshake.exchange, message.payload),
      body: { content: message.payload, trailers: NO_TRAILERS },
      cancellation: this.#current,
      socket: {
        handshake: this.#handshake.exchange,
        addresses: route.addresses,
        bare: injection.names.length === 0,
        opened: credential,
        refusal: verdict?.socket?.refusal,
        deliver: (payload = message.payload) => this.#link.toOrigin([{ ...message, payload }]),
        refuse: async (refusal, text) => (text === undefined ? this.#close(refusal) : this.#say(text)),
      },
      inform: () => {},
      respond: async () => "complete",
    };
    return this.#handshake.pass(exchange);
  }

  #say(text: string): Promise<void> | undefined {
    return this.#closed ? undefined : this.#link.toClient([{ opcode: OPCODES.text, payload: Buffer.from(text) }]);
  }

  /** For what never became a message. Those before it have their turn first. */
  #fail(refusal: Refusal): void {
    this.#stopClock();
    this.#reader.stop(refusal);
    this.#last = this.#last.then(() => {
      const template = this.#plan.verdict?.socket?.refusal;
      if (template) void this.#say(fillRefusal(template, refusal));
      this.#close(refusal);
    });
  }

  #close(refusal: Refusal): void {
    this.#handshake.record.detail ??= refusal.detail ?? refusal.code;
    void this.#link.toOrigin([GOING_AWAY]);
    this.#link.finish(refusal);
  }

  /** Nobody is asked about a message that can no longer be sent. */
  #withdraw(): void {
    this.#closed = true;
    this.#stopClock();
    this.#current?.announce();
  }

  /** A client that dribbles would otherwise keep its room for ever. */
  #startClock(): void {
    const { limits } = this.#room;
    this.#deadline ??= setTimeout(() => {
      limits.note("body_time");
      this.#fail(TOO_SLOW);
    }, limits.sizes.bodyMs);
  }

  #stopClock(): void {
    clearTimeout(this.#deadline);
    this.#deadline = undefined;
  }
}
