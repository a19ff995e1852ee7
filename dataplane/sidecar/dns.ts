// Answers every name with a stand-in address, so that no query leaves the sandbox. The gate resolves the real one.
import { crc32 } from "node:zlib";
import { type Answer, decode, encode, type Question, RECURSION_AVAILABLE, RECURSION_DESIRED } from "dns-packet";

export type Family = "IPv4" | "IPv6";

const TTL_SECONDS = 300;
const FORMAT_ERROR = 1;
const NOT_IMPLEMENTED = 4;
const OPCODE_BITS = 0x7800;

/**
 * From the ranges that are reserved for benchmarks (RFC 2544 and 5180). Names get different addresses, because
 * a browser sends requests for two names over one connection if they share an address.
 */
function standIn(name: string, family: Family): string {
  if (/(^|\.)localhost$/.test(name)) return family === "IPv4" ? "127.0.0.1" : "::1";
  const hash = crc32(name);
  if (family === "IPv6") return `2001:2::${(hash >>> 16).toString(16)}:${(hash & 0xffff).toString(16)}`;
  return `198.${18 + (hash & 1)}.${(hash >>> 8) & 0xff}.${1 + ((hash >>> 16) % 254)}`;
}

function recordsFor({ name, type }: Question, family: Family): Answer[] {
  if (type !== (family === "IPv4" ? "A" : "AAAA")) return [];
  return [{ name, type, ttl: TTL_SECONDS, data: standIn(name.toLowerCase(), family) }];
}

/** The response to a message, if it is a query. Other record types get an empty answer. */
export function answer(message: Buffer, family: Family): Buffer | undefined {
  try {
    const { id, type, flags = 0, questions = [] } = decode(message);
    if (type !== "query") return undefined;
    const header = { id, type: "response" as const };
    const echoed = (flags & (OPCODE_BITS | RECURSION_DESIRED)) | RECURSION_AVAILABLE;
    const [question, second] = questions;
    if (flags & OPCODE_BITS) return encode({ ...header, flags: echoed | NOT_IMPLEMENTED });
    if (!question || second) return encode({ ...header, flags: echoed | FORMAT_ERROR });
    return encode({ ...header, flags: echoed, questions, answers: recordsFor(question, family) });
  } catch {
    return undefined;
  }
}

/** Over TCP, each message follows its length (RFC 1035, 4.2.2). */
export async function* answerStream(chunks: AsyncIterable<Buffer>, family: Family): AsyncIterable<Buffer> {
  let bytes: Buffer = Buffer.alloc(0);
  for await (const chunk of chunks) {
    bytes = Buffer.concat([bytes, chunk]);
    while (bytes.length >= 2 && bytes.length >= 2 + bytes.readUInt16BE()) {
      const end = 2 + bytes.readUInt16BE();
      const response = answer(bytes.subarray(2, end), family);
      if (!response) return;
      bytes = bytes.subarray(end);
      yield Buffer.concat([Buffer.from([response.length >> 8, response.length & 0xff]), response]);
    }
  }
}
