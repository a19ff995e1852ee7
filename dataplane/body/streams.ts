import { type Duplex, finished, Readable, type Transform } from "node:stream";
import type { Ending } from "../exchange/message.ts";
import { noteSink } from "../limits/pieces.ts";

const ignore = (): void => {};

const SLICE_BYTES = 64 * 1024;

export function* slicesOf(bytes: Buffer): Generator<Buffer> {
  for (let at = 0; at < bytes.length; at += SLICE_BYTES) yield bytes.subarray(at, at + SLICE_BYTES);
}

/** A large Buffer goes in slices, since TLS would otherwise hold a second copy of all of it. */
export function streamOf(content: Readable | Buffer): Readable {
  return Buffer.isBuffer(content)
    ? Readable.from(slicesOf(content), { objectMode: false }).on("error", ignore)
    : content;
}

/**
 * Pipes a stream into the next stage. A failure travels forwards only: when a stage fails on a client's body,
 * the client's connection stays open for the answer. Whoever started a request ends it, through its signal.
 */
export function chain(content: Readable | Buffer, stage: Transform): Transform {
  const source = streamOf(content);
  finished(source, { writable: false }, (error) => error && stage.destroy(error));
  noteSink(source, stage);
  return source.pipe(stage.on("error", ignore));
}

/**
 * How long joined connections may carry nothing once one of them has ended.
 * @limit connections :: Silence in a splice or WebSocket of which one side has ended :: {HALF_CLOSED_MS} :: Both
 * connections close
 */
const HALF_CLOSED_MS = 5 * 60_000;

/** Calls `expire` when a side has ended and no byte has moved for a while. Returns the function that ends the watch. */
function watchHalfClosed(sides: Duplex[], expire: () => void): () => void {
  let timer: NodeJS.Timeout | undefined;
  const moved = (): unknown => timer?.refresh();
  const start = (): void => {
    if (timer) return;
    timer = setTimeout(expire, HALF_CLOSED_MS).unref();
    for (const side of sides) side.on("data", moved).on("drain", moved);
  };
  for (const side of sides) side.readableEnded ? start() : side.once("end", start);
  return () => clearTimeout(timer);
}

/**
 * Joins two connections until both have closed. An end is passed on as an end, and a failure as a failure. A side that
 * neither sends nor closes after the other's end counts as failed.
 */
export async function join(downstream: Duplex, upstream: Duplex, abort: (socket: Duplex) => void): Promise<Ending> {
  let ending: Ending = "complete";
  const carry = (from: Duplex, to: Duplex, failure: Ending): Promise<void> =>
    new Promise((resolve) => {
      from.pipe(to);
      const closed = (): void => {
        if (from.readableEnded && !from.errored) to.end(() => to.destroy());
        else if (!to.destroyed) {
          ending = failure;
          abort(to);
        }
        resolve();
      };
      if (from.closed) closed();
      else from.on("error", ignore).once("close", closed);
    });
  const carried = Promise.all([carry(downstream, upstream, "left"), carry(upstream, downstream, "cut")]);
  const unwatch = watchHalfClosed([downstream, upstream], () => {
    ending = upstream.readableEnded ? "left" : "cut";
    for (const side of [downstream, upstream]) if (!side.destroyed) abort(side);
  });
  await carried;
  unwatch();
  return ending;
}
