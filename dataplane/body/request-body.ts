import { finished, PassThrough, Readable } from "node:stream";
import { codingOf } from "../../lib/http/codings.ts";
import { type Header, valuesOf } from "../../lib/http/headers.ts";
import type { RequestHead } from "../../lib/http/request.ts";
import type { JudgeInput, Judgement } from "../../lib/policy/judge/judge.ts";
import type { PolicySet } from "../../lib/policy/match/policy-set.ts";
import { MAX_COMMAND_BYTES, type Push, pushReader } from "../../lib/policy/protocols/git/push.ts";
import type { Exchange } from "../exchange/exchange.ts";
import { badRequest, LEFT, type Left, type Refusal, refuse } from "../exchange/refusal.ts";
import { PIECE_BYTES } from "../limits/pieces.ts";
import { Reservation } from "../limits/reservation.ts";
import { chain, streamOf } from "./streams.ts";

/** The most that is read for a verdict or an approver, before and after decompression. */
export const MAX_BODY_BYTES = 32 * 1024 * 1024;

/** A body of known length up to this is read wherever that might help, and not only where it must be. */
const SMALL_BODY_BYTES = 64 * 1024;

const TOO_LARGE = refuse(
  "body_too_large",
  undefined,
  `Tidegate must read this request's body to judge it, and reads at most ${MAX_BODY_BYTES / 2 ** 20} MiB. Send less at a time, or tell your user that the action needs the policy ALWAYS.`,
);
const TOO_SLOW = refuse(
  "bad_request",
  "body_time",
  "Tidegate must read this request's body to judge it, and the body did not arrive in time. Nothing was sent. Retry, and send the body without pauses.",
  408,
);

const UNKNOWN_CODING = badRequest("bad_encoding", "its Content-Encoding is not gzip, deflate or br");
const BROKEN_CODING = badRequest("bad_encoding", "its body is not what its Content-Encoding says");
const LONG_COMMANDS = badRequest("bad_push", "the commands of its push are too long");

/**
 * While a pack waits unread, the client's goodbye waits behind it, and a push whose git has gone would use up the
 * approval that its retry needs. Only a write shows that nobody is there, so git, which ignores them, is sent 102s.
 */
const PULSE_MS = 1000;
const REAL_GIT = /^git\/2\.(?!.*libgit2)/;

function declaredLength(headers: Header[]): number | undefined {
  const [length] = valuesOf(headers, "content-length");
  return length === undefined ? undefined : Number(length);
}

export function isSmall({ hasBody, headers }: RequestHead): boolean {
  return (
    hasBody &&
    (declaredLength(headers) ?? Number.POSITIVE_INFINITY) <= SMALL_BODY_BYTES &&
    codingOf(headers) !== "unknown"
  );
}

/** Feeds a stream, and then its end, to a reader until that answers. */
async function firstOf<T>(stream: Readable, read: (chunk?: Buffer) => T | undefined): Promise<T | undefined> {
  for await (const chunk of stream) {
    const answer = read(chunk);
    if (answer !== undefined) return answer;
  }
  return read();
}

/** A request's body in memory, charged to its sandbox until `release`. */
export class HeldBody extends Reservation {
  /** As sent, which is what the origin gets. */
  raw?: Buffer;
  /** Decompressed, which is what the gate judges and an approver sees. */
  decoded?: Buffer;
  /** The commands of a git push, if only those have been read. */
  push?: Push;
  /** Then this gives the whole body as sent: what was read, and after it the pack as it arrives. */
  resumed?: Readable;
  /** What a worker made of it, which holds for as long as its input does. */
  aside?: JudgeInput & { policySet: PolicySet; judgement: Judgement };
  #pulse?: NodeJS.Timeout;

  async read({ body, headers, inform, cancellation }: Exchange): Promise<Refusal | Left | undefined> {
    const coding = codingOf(headers);
    if (coding === "unknown") return UNKNOWN_CODING;
    if ((declaredLength(headers) ?? 0) > MAX_BODY_BYTES) return TOO_LARGE;
    inform({ status: 100, headers: [] });
    const raw = body ? await this.#collect(this.resumed ?? body.content).catch(() => LEFT) : Buffer.alloc(0);
    if (!Buffer.isBuffer(raw)) return raw;

    let decoded: Buffer | Refusal = raw;
    if (coding !== "identity" && raw.length > 0) {
      const noRoom = this.charge(coding.memoryBytes);
      if (noRoom) return noRoom;
      const decoder = coding.decoder().on("error", () => {});
      decoded = await this.#collect(decoder.end(raw)).catch(() => BROKEN_CODING);
      decoder.destroy();
      this.refund(coding.memoryBytes);
      // Bytes after the end of the compressed data would reach the origin unseen.
      if (Buffer.isBuffer(decoded) && decoder.bytesWritten < raw.length) decoded = BROKEN_CODING;
    }
    if (!Buffer.isBuffer(decoded)) return decoded;
    Object.assign(this, { raw, decoded });
    return cancellation.happened ? LEFT : undefined;
  }

  /** Reads a push up to its pack, which stays with the client until the push is allowed. */
  async readPush({ body, headers, inform, cancellation }: Exchange): Promise<Refusal | Left | undefined> {
    const coding = codingOf(headers);
    if (coding === "unknown") return UNKNOWN_CODING;
    if (!body) throw new Error("a push has a body");
    const decoderBytes = coding === "identity" ? 0 : coding.memoryBytes;
    let refusal = this.charge(decoderBytes);
    if (refusal) return refusal;
    inform({ status: 100, headers: [] });
    const content = streamOf(body.content);
    const decoder = chain(content, coding === "identity" ? new PassThrough() : coding.decoder());
    const held: Buffer[] = [];
    let length = 0;
    const hold = (chunk: Buffer): void => {
      held.push(chunk);
      length += chunk.length;
      // Compressed data can go on for ever and yield nothing.
      refusal ??= length > 2 * MAX_COMMAND_BYTES ? LONG_COMMANDS : this.charge(chunk.length + PIECE_BYTES);
      if (refusal) decoder.destroy();
    };
    const deadline = this.#deadline((late) => {
      refusal = late;
      decoder.destroy();
    });
    content.on("data", hold);
    const push = await firstOf(decoder, pushReader()).catch(() => undefined);
    content.unpipe(decoder).off("data", hold).pause();
    clearTimeout(deadline);
    this.refund(decoderBytes);

    if (cancellation.happened || content.errored) return LEFT;
    if (refusal || push === undefined) return refusal ?? BROKEN_CODING;
    if (typeof push === "string") return badRequest("bad_push", push);
    this.push = push;
    if (REAL_GIT.test(valuesOf(headers, "user-agent").join())) {
      this.#pulse = setInterval(() => content.readableEnded || inform({ status: 102, headers: [] }), PULSE_MS);
    }
    // It starts to read only when it is read, so that the listener can discard the pack of a refused push.
    this.resumed = Readable.from(this.#resume(Buffer.concat(held), content), { objectMode: false }).on(
      "error",
      () => {},
    );
    return undefined;
  }

  async *#resume(start: Buffer, rest: Readable): AsyncGenerator<Buffer> {
    clearInterval(this.#pulse);
    yield start;
    yield* rest.iterator({ destroyOnReturn: false });
  }

  override release(): void {
    clearInterval(this.#pulse);
    super.release();
  }

  /** A client that dribbles would otherwise keep its room for ever. */
  #deadline(late: (refusal: Refusal) => void): NodeJS.Timeout {
    return setTimeout(() => {
      this.limits.note("body_time");
      late(TOO_SLOW);
    }, this.limits.sizes.bodyMs);
  }

  #collect(content: Readable | Buffer): Promise<Buffer | Refusal> {
    if (Buffer.isBuffer(content)) return Promise.resolve(this.charge(content.length) ?? content);
    return new Promise((resolve, reject) => {
      const chunks: Buffer[] = [];
      let length = 0;
      // Destroying the stream would close the connection before the refusal could be sent.
      const finish = (outcome: Buffer | Refusal | Error): void => {
        clearTimeout(deadline);
        unwatch();
        content.off("data", take).pause();
        chunks.length = 0;
        if (outcome instanceof Error) reject(outcome);
        else resolve(outcome);
      };
      const take = (chunk: Buffer): void => {
        length += chunk.length;
        const refusal = length > MAX_BODY_BYTES ? TOO_LARGE : this.charge(chunk.length + PIECE_BYTES);
        if (refusal) finish(refusal);
        else chunks.push(chunk);
      };
      const deadline = this.#deadline(finish);
      const unwatch = finished(content, { writable: false }, (error) => finish(error ?? Buffer.concat(chunks, length)));
      content
        .on("error", () => {})
        .on("data", take)
        .resume();
    });
  }
}
