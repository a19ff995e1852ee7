import { PassThrough, Readable } from "node:stream";
import { codingOf } from "../../lib/http/codings.ts";
import { type Header, valuesOf } from "../../lib/http/headers.ts";
import type { RequestHead } from "../../lib/http/request.ts";
import { MAX_COMMAND_BYTES, type Push, pushReader } from "../../lib/policy/git-push.ts";
import type { Exchange } from "../exchange.ts";
import { chain, streamOf } from "../relay/streams.ts";
import type { Allowance } from "./allowance.ts";
import { badRequest, LEFT, type Left, type Refusal, refuse } from "./refusal.ts";

/** The most that is read for a verdict or an approver, before and after decompression. */
export const MAX_BODY_BYTES = 32 * 1024 * 1024;

/** A body of known length up to this is read wherever that might help, and not only where it must be. */
const SMALL_BODY_BYTES = 64 * 1024;

const TOO_LARGE = refuse(
  "body_too_large",
  undefined,
  `Tidegate must read this request's body to judge it, and reads at most ${MAX_BODY_BYTES / 2 ** 20} MiB. Send less at a time, or tell your user that the action needs the policy ALWAYS.`,
);
const TOO_MANY = refuse(
  "rate_limited",
  "buffered_bytes",
  "This sandbox has too many large requests waiting in Tidegate. Retry when the others have finished.",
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

/** Each chunk costs far more than its bytes when a client sends one byte at a time. */
const CHUNK_OVERHEAD = 128;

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
export class HeldBody {
  /** As sent, which is what the origin gets. */
  raw?: Buffer;
  /** Decompressed, which is what the gate judges and an approver sees. */
  decoded?: Buffer;
  /** The commands of a git push, if only those have been read. */
  push?: Push;
  /** Then this gives the whole body as sent: what was read, and after it the pack as it arrives. */
  resumed?: Readable;
  readonly #allowance: Allowance;
  readonly #sandboxUid: string;
  #charged = 0;
  #pulse?: NodeJS.Timeout;

  constructor(allowance: Allowance, sandboxUid: string) {
    this.#allowance = allowance;
    this.#sandboxUid = sandboxUid;
  }

  async read({ body, headers, inform, departure }: Exchange): Promise<Refusal | Left | undefined> {
    const coding = codingOf(headers);
    if (coding === "unknown") return UNKNOWN_CODING;
    if ((declaredLength(headers) ?? 0) > MAX_BODY_BYTES) return TOO_LARGE;
    inform({ status: 100, headers: [] });
    const raw = body ? await this.#collect(this.resumed ?? body.content).catch(() => LEFT) : Buffer.alloc(0);
    if (!Buffer.isBuffer(raw)) return raw;

    let decoded: Buffer | Refusal = raw;
    if (coding !== "identity" && raw.length > 0) {
      const decoder = coding.decoder();
      decoded = await this.#collect(decoder.end(raw)).catch(() => BROKEN_CODING);
      decoder.destroy();
      // Bytes after the end of the compressed data would reach the origin unseen.
      if (Buffer.isBuffer(decoded) && decoder.bytesWritten < raw.length) decoded = BROKEN_CODING;
    }
    if (!Buffer.isBuffer(decoded)) return decoded;
    Object.assign(this, { raw, decoded });
    return departure.happened ? LEFT : undefined;
  }

  /** Reads a push up to its pack, which stays with the client until the push is allowed. */
  async readPush({ body, headers, inform, departure }: Exchange): Promise<Refusal | Left | undefined> {
    const coding = codingOf(headers);
    if (coding === "unknown") return UNKNOWN_CODING;
    if (!body) throw new Error("a push has a body");
    inform({ status: 100, headers: [] });
    const content = streamOf(body.content);
    const decoder = chain(content, coding === "identity" ? new PassThrough() : coding.decoder());
    const held: Buffer[] = [];
    let length = 0;
    let refusal: Refusal | undefined;
    const hold = (chunk: Buffer): void => {
      held.push(chunk);
      length += chunk.length;
      // Compressed data can go on for ever and yield nothing.
      if (length > 2 * MAX_COMMAND_BYTES) refusal = LONG_COMMANDS;
      else if (!this.#charge(chunk)) refusal = TOO_MANY;
      if (refusal) decoder.destroy();
    };
    content.on("data", hold);
    const push = await firstOf(decoder, pushReader()).catch(() => undefined);
    content.unpipe(decoder).off("data", hold).pause();

    if (departure.happened || content.errored) return LEFT;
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

  #charge(chunk: Buffer): boolean {
    const taken = this.#allowance.take(this.#sandboxUid, chunk.length + CHUNK_OVERHEAD);
    if (taken) this.#charged += chunk.length + CHUNK_OVERHEAD;
    return taken;
  }

  release(): void {
    clearInterval(this.#pulse);
    if (this.#charged > 0) this.#allowance.giveBack(this.#sandboxUid, this.#charged);
    this.#charged = 0;
  }

  async #collect(stream: Readable | Buffer): Promise<Buffer | Refusal> {
    if (Buffer.isBuffer(stream)) return this.#charge(stream) ? stream : TOO_MANY;
    const chunks: Buffer[] = [];
    let length = 0;
    // Destroying the stream would close the connection before the refusal could be sent.
    for await (const chunk of stream.iterator({ destroyOnReturn: false })) {
      length += chunk.length;
      if (length > MAX_BODY_BYTES) return TOO_LARGE;
      if (!this.#charge(chunk)) return TOO_MANY;
      chunks.push(chunk);
    }
    return Buffer.concat(chunks, length);
  }
}
