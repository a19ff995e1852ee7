// WebSocket frames without extensions (RFC 6455, section 5).
// Not read with `ws`, since a frame is charged to a sandbox before it takes memory, and `ws` hides what it holds.
import { randomFillSync } from "node:crypto";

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
  key?: number;
}

export const isControl = (opcode: number): boolean => opcode >= OPCODES.close;

/** Undefined until all of it has come. */
export function parseHead(bytes: Buffer): FrameHead | undefined {
  const first = bytes[0] ?? 0;
  const second = bytes[1] ?? 0;
  const short = second & 0x7f;
  const keyAt = short === 127 ? 10 : short === 126 ? 4 : 2;
  const size = second & 0x80 ? keyAt + 4 : keyAt;
  if (bytes.length < size) return undefined;
  const length = short === 127 ? Number(bytes.readBigUInt64BE(2)) : short === 126 ? bytes.readUInt16BE(2) : short;
  const key = size > keyAt ? bytes.readInt32LE(keyAt) : undefined;
  return { size, final: first >= 0x80, opcode: first & 0x7f, length, key };
}

/** Masks or unmasks in place. The key's first byte is its lowest. */
export function applyMask(data: Buffer, key: number): void {
  const view = new DataView(data.buffer, data.byteOffset, data.length);
  let at = 0;
  for (const last = data.length - 4; at <= last; at += 4) view.setInt32(at, view.getInt32(at, true) ^ key, true);
  for (; at < data.length; at++) view.setInt8(at, view.getInt8(at) ^ (key >> (8 * (at & 3))));
}

/** Asking for four random bytes costs as much as asking for a thousand. */
const keys = { values: new Int32Array(256), left: 0 };

function nextKey(): number {
  keys.left ||= randomFillSync(keys.values).length;
  return keys.values[--keys.left] ?? 0;
}

const lengthBytes = ({ length }: Buffer): number => (length > 0xffff ? 8 : length > MAX_CONTROL_BYTES ? 2 : 0);

/** One frame for each message. Frames for an origin are masked, with keys that the sandbox did not choose. */
export function formatFrames(messages: Message[], masked: boolean): Buffer {
  const keyBytes = masked ? 4 : 0;
  const size = messages.reduce((sum, { payload }) => sum + 2 + lengthBytes(payload) + keyBytes + payload.length, 0);
  const bytes = Buffer.allocUnsafe(size);
  let at = 0;
  for (const { opcode, payload } of messages) {
    const extended = lengthBytes(payload);
    bytes[at++] = 0x80 | opcode;
    bytes[at++] = (masked ? 0x80 : 0) | (extended === 8 ? 127 : extended === 2 ? 126 : payload.length);
    if (extended === 8) at = bytes.writeBigUInt64BE(BigInt(payload.length), at);
    if (extended === 2) at = bytes.writeUInt16BE(payload.length, at);
    const key = masked ? nextKey() : 0;
    if (masked) at = bytes.writeInt32LE(key, at);
    bytes.set(payload, at);
    if (masked) applyMask(bytes.subarray(at, at + payload.length), key);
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
