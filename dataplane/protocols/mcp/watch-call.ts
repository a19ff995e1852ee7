// Lets the gate see the messages in the reply to a call, just before the client does. It changes and refuses nothing.

import { Transform } from "node:stream";
import { codingOf } from "../../../lib/http/codings.ts";
import { isEventStream } from "../../../lib/http/headers.ts";
import type { Store } from "../../../lib/store/store.ts";
import type { Judged } from "../../assess/facts.ts";
import type { Stage } from "../../body/stages.ts";
import { whenWhole } from "../../body/when-whole.ts";
import { logFailure } from "../../exchange/failure.ts";
import type { Response } from "../../exchange/message.ts";
import type { Call } from "../protocol.ts";
import { noteInputRequired } from "./continuations.ts";
import { eventReader } from "./event-relay.ts";

/**
 * A longer message passes unseen, so its continuation needs an approval of its own.
 * @limit requests :: A reply that asks for input to an approved MCP call :: {MAX_WATCHED bytes} :: The continuation
 * needs an approval of its own
 */
const MAX_WATCHED = 1024 * 1024;

type See = (messages: string[]) => Promise<void>;

function watchEvents(see: See): Transform {
  const events = eventReader(MAX_WATCHED);
  return new Transform({
    transform(chunk: Buffer, _, done) {
      const messages = events.read(chunk).flatMap((found) => (typeof found === "string" ? [] : found.data));
      see(messages).then(() => done(null, chunk), done);
    },
  });
}

const watchJson = (see: See): Transform => whenWhole(MAX_WATCHED, (body) => see([body.toString()]).then(() => body));

/** Notes it if the server answers an approved call by asking for input. */
export function watchStages(store: Store, call: Call, judged: Judged, { headers, body }: Response): Stage[] {
  const coding = codingOf(headers);
  if (!body || coding === "unknown") return [];
  // A call has one result, however often its server sends it.
  let over = false;
  const see: See = async (messages) => {
    try {
      for (const message of messages) if (!over) over = await noteInputRequired(store, call, judged, message);
    } catch (error) {
      // A note that cannot be made costs a second approval, which is better than losing the call's result.
      over = true;
      logFailure(store.log, error);
    }
  };
  call.body.chargeResponse(MAX_WATCHED);
  // The gate asked for no coding, so the client gets none.
  const changes = coding === "identity" ? "bytes" : "meaning";
  return [{ changes, stream: () => (isEventStream(headers) ? watchEvents(see) : watchJson(see)) }];
}
