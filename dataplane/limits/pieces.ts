// A sender decides how a body is cut into pieces, and a piece of one byte can take thousands.
import type { Readable } from "node:stream";

/** What a Buffer takes besides its bytes. */
export const PIECE_BYTES = 256;

/** A slice keeps all of the read that it came with, which may be mostly padding. Such a one is copied. */
export function compact(piece: Buffer): Buffer {
  if (piece.buffer.byteLength <= 2 * piece.length) return piece;
  const copy = Buffer.allocUnsafeSlow(piece.length);
  copy.set(piece);
  return copy;
}

/** Node documents both, and its types have neither. */
interface Queues {
  readableBuffer?: Iterable<unknown>;
  writableBuffer?: unknown[];
  writableLength?: number;
}

/** What the pieces that wait in a stream take besides their bytes. */
export function overheadOf(stream: Readable & Queues): number {
  let pieces = stream.writableLength ? (stream.writableBuffer?.length ?? 0) : 0;
  if (stream.readableLength > 0) for (const piece of stream.readableBuffer ?? []) if (piece) pieces++;
  return pieces * PIECE_BYTES;
}
