import type { Readable } from "node:stream";
import { codingOf } from "../../lib/http/codings.ts";
import { type Header, valuesOf } from "../../lib/http/headers.ts";
import type { RequestHead } from "../../lib/http/request.ts";
import type { Exchange } from "../exchange.ts";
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

/** A request's body in memory, charged to its sandbox until `release`. */
export class HeldBody {
  /** As sent, which is what the origin gets. */
  raw?: Buffer;
  /** Decompressed, which is what the gate judges and an approver sees. */
  decoded?: Buffer;
  readonly #allowance: Allowance;
  readonly #sandboxUid: string;
  #charged = 0;

  constructor(allowance: Allowance, sandboxUid: string) {
    this.#allowance = allowance;
    this.#sandboxUid = sandboxUid;
  }

  async read({ body, headers, inform, signal }: Exchange): Promise<Refusal | Left | undefined> {
    const coding = codingOf(headers);
    if (coding === "unknown") return badRequest("bad_encoding", "its Content-Encoding is not gzip, deflate or br");
    if ((declaredLength(headers) ?? 0) > MAX_BODY_BYTES) return TOO_LARGE;
    inform({ status: 100, headers: [] });
    const raw = body ? await this.#collect(body.content).catch(() => LEFT) : Buffer.alloc(0);
    if (!Buffer.isBuffer(raw)) return raw;

    let decoded: Buffer | Refusal = raw;
    if (coding !== "identity" && raw.length > 0) {
      const broken = badRequest("bad_encoding", "its body is not what its Content-Encoding says");
      const decoder = coding.decoder();
      decoded = await this.#collect(decoder.end(raw)).catch(() => broken);
      decoder.destroy();
      // Bytes after the end of the compressed data would reach the origin unseen.
      if (Buffer.isBuffer(decoded) && decoder.bytesWritten < raw.length) decoded = broken;
    }
    if (!Buffer.isBuffer(decoded)) return decoded;
    Object.assign(this, { raw, decoded });
    return signal.aborted ? LEFT : undefined;
  }

  release(): void {
    if (this.#charged > 0) this.#allowance.giveBack(this.#sandboxUid, this.#charged);
    this.#charged = 0;
  }

  async #collect(stream: Readable): Promise<Buffer | Refusal> {
    const chunks: Buffer[] = [];
    let length = 0;
    // Destroying the stream would close the connection before the refusal could be sent.
    for await (const chunk of stream.iterator({ destroyOnReturn: false })) {
      length += chunk.length;
      if (length > MAX_BODY_BYTES) return TOO_LARGE;
      // Each chunk costs far more than its bytes when a client sends one byte at a time.
      const cost = chunk.length + 128;
      if (!this.#allowance.take(this.#sandboxUid, cost)) return TOO_MANY;
      this.#charged += cost;
      chunks.push(chunk);
    }
    return Buffer.concat(chunks, length);
  }
}
