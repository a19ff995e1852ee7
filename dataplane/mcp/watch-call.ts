// Lets the gate see the messages in the reply to a call, just before the client does. It changes and refuses nothing.
import { Transform } from "node:stream";
import { createParser } from "eventsource-parser";

/** A longer message passes unseen, so its continuation needs an approval of its own. */
export const MAX_WATCHED = 1024 * 1024;

type See = (message: string) => Promise<void>;

export function watchEvents(see: See): Transform {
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
      Promise.all(seen.splice(0).map(see)).then(() => done(null, chunk), done);
    },
  });
}

export function watchJson(see: See): Transform {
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
      see(whole.toString()).then(() => done(null, whole), done);
    },
  });
}
