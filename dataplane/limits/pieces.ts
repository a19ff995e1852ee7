// A sender decides how a body is cut into pieces, and a piece of one byte can take thousands.
import { type Duplex, type Readable, Transform } from "node:stream";

/** What a Buffer takes besides its bytes. */
export const PIECE_BYTES = 256;

export const inOnePiece = (pieces: Buffer[]): Buffer =>
  pieces.length === 1 ? (pieces[0] as Buffer) : Buffer.concat(pieces);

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

/** What each stream is piped into. */
const sinks = new WeakMap<Readable, Duplex>();

export function noteSink(source: Readable, sink: Duplex): void {
  sinks.set(source, sink);
}

/** The same for all that a stream flows through. Each stage takes a buffer's worth of pieces, however small they are. */
export function overheadAfter(source: Readable): number {
  const sink = sinks.get(source);
  // An HTTP/2 stream is where a body ends, and holds a whole batch of it. What it receives is another body.
  return sink ? overheadOf(sink) + (sink instanceof Transform ? overheadAfter(sink) : sink.writableLength) : 0;
}

/** How much of what each socket is writing has been charged as a body already. */
const paid = new WeakMap<Duplex, number>();

export function notePaid(socket: Duplex, bytes: number): void {
  paid.set(socket, bytes);
}

export const unpaidIn = (socket: Duplex): number => Math.max(socket.writableLength - (paid.get(socket) ?? 0), 0);
