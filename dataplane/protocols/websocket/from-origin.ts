// The origin's side of a WebSocket that the gate reads: each message is put together, scrubbed and passed on.
import type { Duplex } from "node:stream";
import { buffer } from "node:stream/consumers";
import { fieldMasker } from "../../credentials/field-masker.ts";
import { MIN_BODY_SECRET_BYTES, type Secret, scrubWhole } from "../../credentials/scrubber.ts";
import { refuse } from "../../exchange/refusal.ts";
import { Reservation } from "../../limits/reservation.ts";
import type { Call } from "../protocol.ts";
import { isControl, type Message, OPCODES } from "./frames.ts";
import type { Link } from "./link.ts";
import { chargeOf, MessageReader } from "./reader.ts";

type Scrub = (message: Message) => Message | Promise<Message>;

const UNREADABLE = refuse(
  "upstream_error",
  "unreadable_response",
  "The origin sent a message that is malformed, or too large for Tidegate to check.",
);

/** `fields` are members of a JSON message that hold a credential of the origin's own making. */
export function messageScrubber(secrets: Secret[], fields: string[]): Scrub {
  const long = secrets.filter(({ value }) => Buffer.byteLength(value) >= MIN_BODY_SECRET_BYTES);
  const masks = long.map((secret): Secret => ({ ...secret, inBodies: "mask" }));
  return ({ opcode, payload }) => {
    // A placeholder might not fit into a control frame, and would break a binary format's lengths.
    const clean = scrubWhole(payload, opcode === OPCODES.text ? long : masks);
    if (long.length === 0 || isControl(opcode) || !fields.some((name) => clean.includes(name)))
      return { opcode, payload: clean };
    return buffer(fieldMasker(fields).end(clean)).then((masked) => ({ opcode, payload: masked }));
  };
}

/** Runs until the origin ends. The link emits `closing` when the origin has sent its close frame. */
export async function carryFromOrigin({ body, record }: Call, origin: Duplex, link: Link, scrub: Scrub): Promise<void> {
  const room = new Reservation(body.limits, body.sandboxUid);
  const reader = new MessageReader(room, false);
  try {
    for await (const chunk of origin) {
      // What was sent to it may still be on its way, so it is read to its end.
      if (link.over) continue;
      const messages = reader.read(chunk);
      const clean: Message[] = [];
      for (const message of messages) {
        const scrubbed = scrub(message);
        clean.push(scrubbed instanceof Promise ? await scrubbed : scrubbed);
        if (message.opcode === OPCODES.close) link.emit("closing");
      }
      const charge = messages.splice(0).reduce((sum, message) => sum + chargeOf(message), 0);
      await link.toClient(clean.splice(0));
      room.refund(charge);
      if (!reader.fault) continue;
      record.detail = UNREADABLE.detail;
      link.finish(UNREADABLE);
      break;
    }
    link.finish();
  } catch (error) {
    link.destroy(error as Error);
  } finally {
    room.release();
  }
}
