// Answers every name with a stand-in address, so that no query leaves the sandbox. The gate resolves the real one.
import type { Socket as UdpSocket } from "node:dgram";
import type { Socket } from "node:net";
import { pipeline } from "node:stream/promises";
import { crc32 } from "node:zlib";
import { decode, encode, type Question, RECURSION_AVAILABLE, RECURSION_DESIRED } from "dns-packet";

export type Family = "IPv4" | "IPv6";

const TTL_SECONDS = 300;
const IDLE_MS = 10_000;
const HEADER_BYTES = 12;
const MAX_LABEL_BYTES = 63;
const FORMAT_ERROR = 1;
const NOT_IMPLEMENTED = 4;
const OPCODE_BITS = 0x7800;

/**
 * From the ranges that are reserved for benchmarks (RFC 2544 and 5180). Names get different addresses, because
 * a browser sends requests for two names over one connection if they share an address. `only` is for a sandbox
 * that can route no range.
 */
function standIn(name: string, family: Family, only?: string): string {
  if (/(^|\.)localhost$/.test(name)) return family === "IPv4" ? "127.0.0.1" : "::1";
  if (only) return only;
  const hash = crc32(name);
  if (family === "IPv6") return `2001:2::${(hash >>> 16).toString(16)}:${(hash & 0xffff).toString(16)}`;
  return `198.${18 + (hash & 1)}.${(hash >>> 8) & 0xff}.${1 + ((hash >>> 16) % 254)}`;
}

/** The first question as it was sent. Decoding it loses a label's dots and high bytes, and a client checks the echo. */
function questionIn(message: Buffer): Buffer | undefined {
  let at = HEADER_BYTES;
  for (let length = message[at]; length !== 0; length = message[at]) {
    if (length === undefined || length > MAX_LABEL_BYTES) return undefined;
    at += 1 + length;
  }
  return message.subarray(HEADER_BYTES, at + 5);
}

/** The answer, if there is one. It points at the question's name, since a long name twice would not fit a datagram. */
function recordFor({ name, type }: Question, family: Family, only?: string): Buffer[] {
  if (type !== (family === "IPv4" ? "A" : "AAAA")) return [];
  const nameless = encode({
    answers: [{ name: ".", type, ttl: TTL_SECONDS, data: standIn(name.toLowerCase(), family, only) }],
  });
  return [Buffer.of(0xc0, HEADER_BYTES), nameless.subarray(HEADER_BYTES + 1)];
}

/** The response to a message, if it is a query. Other record types get an empty answer. */
export function answer(message: Buffer, family: Family, only?: string): Buffer | undefined {
  try {
    const { id, type, flags = 0, questions = [] } = decode(message);
    if (type !== "query") return undefined;
    const header = { id, type: "response" as const };
    const echoed = (flags & (OPCODE_BITS | RECURSION_DESIRED)) | RECURSION_AVAILABLE;
    const [question, second] = questions;
    if (flags & OPCODE_BITS) return encode({ ...header, flags: echoed | NOT_IMPLEMENTED });
    const asked = questionIn(message);
    if (!question || second || !asked) return encode({ ...header, flags: echoed | FORMAT_ERROR });
    const record = recordFor(question, family, only);
    const head = encode({ ...header, flags: echoed });
    // The counts of questions and of answers.
    head.set([0, 1, 0, record.length > 0 ? 1 : 0], 4);
    return Buffer.concat([head, asked, ...record]);
  } catch {
    return undefined;
  }
}

/** Over TCP, each message follows its length (RFC 1035, 4.2.2). */
export async function* answerStream(
  chunks: AsyncIterable<Buffer>,
  family: Family,
  only?: string,
): AsyncIterable<Buffer> {
  let bytes: Buffer = Buffer.alloc(0);
  for await (const chunk of chunks) {
    bytes = Buffer.concat([bytes, chunk]);
    while (bytes.length >= 2 && bytes.length >= 2 + bytes.readUInt16BE()) {
      const end = 2 + bytes.readUInt16BE();
      const response = answer(bytes.subarray(2, end), family, only);
      if (!response) return;
      bytes = bytes.subarray(end);
      yield Buffer.concat([Buffer.from([response.length >> 8, response.length & 0xff]), response]);
    }
  }
}

const ignore = (): void => {};

export function serveDatagrams(udp: UdpSocket, family: Family, only?: string): void {
  udp.on("message", (message, from) => {
    const response = answer(message, family, only);
    if (response) udp.send(response, from.port, from.address, ignore);
  });
}

export function serveStream(socket: Socket, family: Family, only?: string): void {
  socket.setTimeout(IDLE_MS, () => socket.destroy());
  pipeline(answerStream(socket.iterator({ destroyOnReturn: false }), family, only), socket).catch(ignore);
}
