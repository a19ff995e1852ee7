import { type Duplex, finished, type Readable, type Transform, type Writable } from "node:stream";
import type { Body, Ending } from "../exchange.ts";

const ignore = (): void => {};

/**
 * Pipes a stream into the next stage. A failure travels forwards only: when a stage fails on a client's body,
 * the client's connection stays open for the answer. Whoever started a request ends it, through its signal.
 */
export function chain(source: Readable, stage: Transform): Transform {
  finished(source, { writable: false }, (error) => error && stage.destroy(error));
  return source.pipe(stage.on("error", ignore));
}

/**
 * Writes a body with backpressure, and leaves the sink open: only the caller knows how to finish it with trailers,
 * or how to make a cut body look cut.
 */
export function pour({ content }: Body, sink: Writable): Promise<Ending> {
  if (Buffer.isBuffer(content)) {
    if (content.length > 0) sink.write(content);
    return Promise.resolve("complete");
  }
  return new Promise((resolve) => {
    // The rest is thrown away, or a client that reads only after its upload would never get to the answer.
    const left = (): void => {
      content.unpipe(sink).resume();
      resolve("left");
    };
    if (sink.destroyed) return left();
    sink.once("close", left);
    finished(content, { writable: false }, (error) => resolve(error ? "cut" : "complete"));
    content.pipe(sink, { end: false });
  });
}

/** Joins two connections until both have closed. An end is passed on as an end, and a failure as a failure. */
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
  await Promise.all([carry(downstream, upstream, "left"), carry(upstream, downstream, "cut")]);
  return ending;
}
