// WebSocket frames without extensions (RFC 6455, section 5).
// Not read with `ws`, since a frame is charged to a sandbox before it takes memory, and `ws` hides what it holds.
import { randomBytes } from "node:crypto";

export const OPCODES = { continuation: 0, text: 1, binary: 2, close: 8, ping: 9, pong: 10 } as const;

export const MAX_CONTROL_BYTES = 125;
export const MAX_HEAD_BYTES = 14;

/** A whole message, or a control frame. */
export interface Message {
  opcode: number;
  payload: Buffer;
}

export interface FrameHead {
  /** How many bytes the head itself takes. */
  size: number;
  final: boolean;
  /** With the reserved bits, so that a frame which uses one has no known opcode. */
  opcode: number;
  length: number;
  key?: Buffer;
}

export const isControl = (opcode: number): boolean => opcode >= OPCODES.close;

/** Undefined until all of it has come. */
export function parseHead(bytes: Buffer): FrameHead | undefined {
  const [first = 0, second = 0] = bytes;
  const short = second & 0x7f;
  const keyAt = short === 127 ? 10 : short === 126 ? 4 : 2;
  const size = second & 0x80 ? keyAt + 4 : keyAt;
  if (bytes.length < size) return undefined;
  const length = short === 127 ? Number(bytes.readBigUInt64BE(2)) : short === 126 ? bytes.readUInt16BE(2) : short;
  const key = size > keyAt ? Buffer.from(bytes.subarray(keyAt, size)) : undefined;
  return { size, final: first >= 0x80, opcode: first & 0x7f, length, key };
}

/** Masks or unmasks in place, four bytes at a time where they are aligned. */
export function applyMask(data: Buffer, key: Buffer): void {
  const start = Math.min(-data.byteOffset & 3, data.length);
  const count = (data.length - start) >>> 2;
  const maskBytes = (from: number, to: number): void => {
    for (let at = from; at < to; at++) data[at] = (data[at] ?? 0) ^ (key[at & 3] ?? 0);
  };
  maskBytes(0, start);
  maskBytes(start + 4 * count, data.length);
  if (count === 0) return;
  const [word = 0] = new Int32Array(Uint8Array.of(0, 1, 2, 3).map((at) => key[(start + at) & 3] ?? 0).buffer);
  const words = new Int32Array(data.buffer, data.byteOffset + start, count);
  for (let at = 0; at < count; at++) words[at] = (words[at] ?? 0) ^ word;
}

const lengthBytes = ({ length }: Buffer): number => (length > 0xffff ? 8 : length > MAX_CONTROL_BYTES ? 2 : 0);

/** One frame for each message. Frames for an origin are masked, with keys that the sandbox did not choose. */
export function formatFrames(messages: Message[], masked: boolean): Buffer {
  const keyBytes = masked ? 4 : 0;
  const keys = masked ? randomBytes(keyBytes * messages.length) : undefined;
  const size = messages.reduce((sum, { payload }) => sum + 2 + lengthBytes(payload) + keyBytes + payload.length, 0);
  const bytes = Buffer.allocUnsafe(size);
  let at = 0;
  for (const [index, { opcode, payload }] of messages.entries()) {
    const extended = lengthBytes(payload);
    bytes[at++] = 0x80 | opcode;
    bytes[at++] = (masked ? 0x80 : 0) | (extended === 8 ? 127 : extended === 2 ? 126 : payload.length);
    if (extended === 8) at = bytes.writeBigUInt64BE(BigInt(payload.length), at);
    if (extended === 2) at = bytes.writeUInt16BE(payload.length, at);
    const key = keys?.subarray(keyBytes * index, keyBytes * (index + 1));
    at += key?.copy(bytes, at) ?? 0;
    payload.copy(bytes, at);
    if (key) applyMask(bytes.subarray(at, at + payload.length), key);
    at += payload.length;
  }
  return bytes;
}

/** The reason is cut to fit, between two characters. */
export function closeFrame(code: number, reason = ""): Message {
  const payload = Buffer.alloc(MAX_CONTROL_BYTES);
  const start = payload.writeUInt16BE(code);
  return { opcode: OPCODES.close, payload: payload.subarray(0, start + payload.write(reason, start)) };
}
