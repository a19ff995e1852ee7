// The origin's side of a WebSocket that the gate reads: each message is put together, scrubbed and passed on.
import type { Duplex } from "node:stream";
import { fieldMasker } from "../../credentials/field-masker.ts";
import { isLong, type Secret, scrubWhole } from "../../credentials/scrubber.ts";
import { refuse } from "../../exchange/refusal.ts";
import { Reservation } from "../../limits/reservation.ts";
import type { Call } from "../protocol.ts";
import { type Message, OPCODES } from "./frames.ts";
import type { Link } from "./link.ts";
import { chargeOf, MessageReader } from "./reader.ts";

type Scrub = (message: Message) => Message;

const UNREADABLE = refuse(
  "upstream_error",
  "unreadable_response",
  "The origin sent a message that is malformed, or too large for Tidegate to check.",
);

/** `fields` are members of a JSON message that hold a credential of the origin's own making. */
export function messageScrubber(secrets: Secret[], fields: string[]): Scrub {
  const long = secrets.filter(isLong);
  const masks = long.map((secret): Secret => ({ ...secret, inBodies: "mask" }));
  return ({ opcode, payload }) => {
    // A placeholder might not fit into a control frame, and would break a binary format's lengths.
    const clean = scrubWhole(payload, opcode === OPCODES.text ? long : masks);
    const masked = long.length > 0 && fields.some((name) => clean.includes(name));
    return { opcode, payload: masked ? fieldMasker(fields)(clean) : clean };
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
      const charge = messages.reduce((sum, message) => sum + chargeOf(message), 0);
      if (messages.some(({ opcode }) => opcode === OPCODES.close)) link.emit("closing");
      // Only their copy in the link is kept during the wait.
      await link.toClient(messages.splice(0).map(scrub));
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
