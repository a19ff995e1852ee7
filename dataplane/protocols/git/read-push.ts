import { PassThrough, Readable } from "node:stream";
import { CodecStream } from "../../../lib/http/codec.ts";
import { codingOf } from "../../../lib/http/codings.ts";
import { valuesOf } from "../../../lib/http/headers.ts";
import { MAX_COMMAND_BYTES, pushReader } from "../../../lib/policy/protocols/git/push.ts";
import { BROKEN_CODING, type HeldBody, UNKNOWN_CODING } from "../../body/request-body.ts";
import { chain, streamOf } from "../../body/streams.ts";
import { pacer } from "../../body/tripwire.ts";
import type { Exchange } from "../../exchange/exchange.ts";
import type { Stop } from "../../exchange/refusal.ts";
import { badRequest, LEFT } from "../../exchange/refusal.ts";
import { PIECE_BYTES } from "../../limits/pieces.ts";

const LONG_COMMANDS = badRequest("bad_push", "the commands of its push are too long");

/**
 * While a pack waits unread, the client's goodbye waits behind it, and a push whose git has gone would use up the
 * approval that its retry needs. Only a write shows that nobody is there, so git, which ignores them, is sent 102s.
 */
const KEEPALIVE_MS = 1000;
const REAL_GIT = /^git\/2\.(?!.*libgit2)/;

/** Feeds a stream, and then its end, to a reader until that answers. */
async function firstOf<T>(
  stream: Readable,
  held: HeldBody,
  read: (chunk?: Buffer) => Generator<void, T | undefined>,
): Promise<T | undefined> {
  const pace = pacer(held);
  async function feed(chunk?: Buffer): Promise<T | undefined> {
    const steps = read(chunk);
    let step = { done: false } as ReturnType<typeof steps.next>;
    while (!step.done) {
      await pace(() => {
        step = steps.next();
      });
    }
    return step.value;
  }
  for await (const chunk of stream) {
    const answer = await feed(chunk);
    if (answer !== undefined) return answer;
  }
  return feed();
}

/** Reads a push up to the end of its commits. The rest of its pack stays with the client until the push is allowed. */
export async function readCommands(held: HeldBody, exchange: Exchange): Promise<Stop | undefined> {
  const { body, headers, inform, cancellation } = exchange;
  const coding = codingOf(headers);
  if (coding === "unknown") return UNKNOWN_CODING;
  if (!body) throw new Error("a push has a body");
  const decoderBytes = coding === "identity" ? 0 : coding.memoryBytes;
  let refusal = held.charge(decoderBytes);
  if (refusal) return refusal;
  inform({ status: 100, headers: [] });
  const content = streamOf(body.content);
  const decoder = chain(content, coding === "identity" ? new PassThrough() : new CodecStream(coding.decoder(true)));
  const chunks: Buffer[] = [];
  let length = 0;
  let commitBytes = 0;
  const keep = (bytes: number): boolean => {
    const kept = held.chargeSpare(bytes);
    if (kept) commitBytes += bytes;
    return kept;
  };
  const hold = (chunk: Buffer): void => {
    chunks.push(chunk);
    length += chunk.length;
    // Compressed data can go on for ever and yield nothing.
    refusal ??= length > 4 * MAX_COMMAND_BYTES + commitBytes ? LONG_COMMANDS : held.charge(chunk.length + PIECE_BYTES);
    if (refusal) decoder.destroy();
  };
  const deadline = held.deadline(cancellation, (late) => {
    refusal = late;
    decoder.destroy();
  });
  content.on("data", hold);
  const push = await firstOf(decoder, held, pushReader(keep)).catch(() => undefined);
  content.unpipe(decoder).off("data", hold).pause();
  clearTimeout(deadline);
  held.refund(decoderBytes + commitBytes);

  if (cancellation.happened || content.errored) return LEFT;
  if (refusal || push === undefined) return refusal ?? BROKEN_CODING;
  if (typeof push === "string") return badRequest("bad_push", push);
  const keepalive = REAL_GIT.test(valuesOf(headers, "user-agent").join())
    ? setInterval(() => content.readableEnded || inform({ status: 102, headers: [] }), KEEPALIVE_MS)
    : undefined;
  held.onRelease(() => clearInterval(keepalive));
  // It starts to read only when it is read, so that the listener can discard the pack of a refused push.
  async function* resume(): AsyncGenerator<Buffer> {
    clearInterval(keepalive);
    // Whoever takes these bytes is charged for them from here on.
    held.refund(length);
    yield Buffer.concat(chunks.splice(0));
    yield* content.iterator({ destroyOnReturn: false });
  }
  held.start = { push };
  held.resumed = Readable.from(resume(), { objectMode: false }).on("error", () => {});
  return undefined;
}
