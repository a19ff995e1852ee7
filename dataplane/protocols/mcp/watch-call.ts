// Lets the gate see the messages in the reply to a call, just before the client does. It changes and refuses nothing.

import { Transform } from "node:stream";
import { createParser } from "eventsource-parser";
import { codingOf } from "../../../lib/http/codings.ts";
import type { Response } from "../../exchange/exchange.ts";
import type { Passage } from "../../gate/passage.ts";
import { logFailure } from "../../gate/record.ts";
import { type Judged, noteInputRequired } from "./continuations.ts";
import { forOtherBytes, isEventStream, plainContent, through } from "./plain-reply.ts";

/** A longer message passes unseen, so its continuation needs an approval of its own. */
const MAX_WATCHED = 1024 * 1024;

type See = (messages: string[]) => Promise<void>;

function watchEvents(see: See): Transform {
  const decoder = new TextDecoder();
  const seen: string[] = [];
  let watching = true;
  const parser = createParser({
    maxBufferSize: MAX_WATCHED,
    onEvent: ({ data }) => seen.push(data),
    onError: ({ type }) => {
      watching &&= type !== "max-buffer-size-exceeded";
    },
  });
  return new Transform({
    transform(chunk: Buffer, _, done) {
      if (watching) parser.feed(decoder.decode(chunk, { stream: true }));
      see(seen.splice(0)).then(() => done(null, chunk), done);
    },
  });
}

function watchJson(see: See): Transform {
  const held: Buffer[] = [];
  let length = 0;
  return new Transform({
    transform(chunk: Buffer, _, done) {
      held.push(chunk);
      length += chunk.length;
      done(null, length > MAX_WATCHED ? Buffer.concat(held.splice(0)) : undefined);
    },
    flush(done) {
      const whole = Buffer.concat(held);
      see([whole.toString()]).then(() => done(null, whole), done);
    },
  });
}

/** Notes it if the server answers an approved call by asking for input. */
export function watchReply(passage: Passage, judged: Judged, response: Response): Response {
  const { headers, body } = response;
  const coding = codingOf(headers);
  if (!body || coding === "unknown") return response;
  // A call has one result, however often its server sends it.
  let over = false;
  const see: See = async (messages) => {
    try {
      for (const message of messages) if (!over) over = await noteInputRequired(passage, judged, message);
    } catch (error) {
      // A note that cannot be made costs a second approval, which is better than losing the call's result.
      over = true;
      logFailure(passage.gate, error);
    }
  };
  passage.body.chargeResponse(MAX_WATCHED);
  const stage = isEventStream(headers) ? watchEvents(see) : watchJson(see);
  const content = through(passage, plainContent(passage, body, coding), stage);
  return { ...response, headers: coding === "identity" ? headers : forOtherBytes(headers), body: { ...body, content } };
}
