// Between Node's HTTP/2 streams and the protocol-neutral types, on either side of the gate.
import type { Http2Stream, IncomingHttpHeaders, OutgoingHttpHeaders } from "node:http2";
import { finished, Readable } from "node:stream";
import { endToEnd, type Header, pairs } from "../../lib/http/headers.ts";
import { noteRead } from "../body/spent-buffers.ts";
import { connectionReset } from "../exchange/failure.ts";
import type { Body, Ending } from "../exchange/message.ts";
import { compact, inOnePiece, noteSink, overheadOf, PIECE_BYTES } from "../limits/pieces.ts";

/** The default window of 64 KiB would cap a stream at one such window for each round trip. */
export const STREAM_WINDOW_BYTES = 512 * 1024;
export const SESSION_WINDOW_BYTES = 8 * 1024 * 1024;

/** What Node's objects for a stream leave behind in the heap. */
const STREAM_GARBAGE = { length: 16 * 1024 };

/** Node passes the headers in their order as an undocumented last argument of each event that has headers. */
export type HeadersListener = (headers: IncomingHttpHeaders, flags: number, raw: string[]) => void;

export function fromHttp2(raw: string[]): Header[] {
  return pairs(raw).filter((header) => header[0][0] !== ":");
}

// Node refuses to repeat these, so their repeats are joined as RFC 9110, section 5.3 allows.
const SINGLE =
  /^(access-control-(allow-credentials|max-age|request-method)|age|authorization|content-(encoding|language|length|location|md5|range|type)|date|dnt|etag|expires|from|host|if-.*|last-modified|location|max-forwards|range|referer|retry-after|tk|upgrade-insecure-requests|user-agent|x-content-type-options)$/;

export function toHttp2(headers: Header[], pseudo: OutgoingHttpHeaders = {}): OutgoingHttpHeaders {
  // A header may be called __proto__.
  const all: OutgoingHttpHeaders = Object.assign(Object.create(null), pseudo);
  for (const header of headers) {
    const name = header[0].toLowerCase();
    const earlier = all[name] as string | string[] | undefined;
    if (earlier === undefined) all[name] = header[1];
    else if (Array.isArray(earlier)) earlier.push(header[1]);
    else all[name] = SINGLE.test(name) ? `${earlier}, ${header[1]}` : [earlier, header[1]];
  }
  return all;
}

/**
 * Receives a stream's body. What it returns gives that body, as a Buffer if it has come whole within `wholeBytes`.
 * Node ends a stream that was reset as if it were whole, and drops a whole one's unread data when its connection
 * closes. The only trace of END_STREAM is an end that is pushed while the stream is still open, so this watches for that.
 */
export function receiveBody(stream: Http2Stream, wholeBytes: number, ended = false): () => Body {
  noteRead(STREAM_GARBAGE);
  const early: Buffer[] = [];
  let earlyBytes = 0;
  let content: Readable | undefined;
  let ending: Ending | undefined;
  let received: Header[] = [];
  const { push } = stream;
  stream.push = (chunk: Buffer | null): boolean => {
    if (chunk === null && !stream.closed) {
      ended = true;
      stream.resume();
    }
    return push.call(stream, chunk && compact(chunk));
  };
  const onData = (chunk: Buffer): void => {
    noteRead(chunk);
    if (!content) earlyBytes += chunk.length + PIECE_BYTES;
    const room = content ? content.destroyed || content.push(chunk) : early.push(chunk) > 0 && earlyBytes <= wholeBytes;
    if (!room && !ended) stream.pause();
  };
  const onTrailers: HeadersListener = (_headers, _flags, raw) => {
    received = endToEnd(fromHttp2(raw));
  };
  const passEnding = (): unknown => (ending === "cut" ? content?.destroy(connectionReset()) : content?.push(null));
  const end = (): void => {
    if (ending) return;
    ending = ended && stream.readableEnded && !stream.rstCode ? "complete" : "cut";
    passEnding();
  };
  stream.on("data", onData).on("trailers", onTrailers as () => void);
  stream.on("end", end).on("close", end);

  const trailers = (): Header[] => received;
  return () => {
    if (ending === "complete" && earlyBytes <= wholeBytes) return { content: inOnePiece(early.splice(0)), trailers };
    const resume = (): unknown => stream.resume();
    const rest = new Readable({ read: resume }).on("error", () => {}).on("close", resume);
    content = rest;
    if (early.length > 0) rest.push(inOnePiece(early.splice(0)));
    if (ending) passEnding();
    const waiting = (): number => stream.readableLength + rest.readableLength + overheadOf(stream) + overheadOf(rest);
    return { content: rest, trailers, waiting };
  };
}

function pour(content: Readable, sink: Http2Stream, batchBytes: number): Promise<Ending> {
  return new Promise((resolve) => {
    let batch = 0;
    const write = (chunk: Buffer): void => {
      batch += chunk.length + PIECE_BYTES;
      if (!sink.writable || (!sink.write(chunk) && batch >= batchBytes)) content.pause();
    };
    const drained = (): void => {
      batch = 0;
      content.resume();
    };
    // The rest is thrown away, or a client that reads only after its upload would never get to the answer.
    const left = (): void => {
      unwatch();
      content.off("data", write).resume();
      resolve("left");
    };
    const unwatch = finished(content, { writable: false }, (error) => resolve(error ? "cut" : "complete"));
    if (sink.destroyed) return left();
    sink.on("drain", drained).once("close", left);
    noteSink(content, sink);
    content.on("data", write).resume();
  });
}

/** A stream that waits for trailers ends a turn later, with a frame and a write of its own. */
export const mayHaveTrailers = ({ content, trailers }: Body): boolean =>
  !Buffer.isBuffer(content) || trailers().length > 0;

/** Sends a body on a stream that waits for trailers if it may have any. It may queue `batchBytes`, if that is over 16 KiB. */
export async function sendBody(body: Body, stream: Http2Stream, batchBytes = 0): Promise<Ending> {
  stream.on("wantTrailers", () => stream.destroyed || stream.closed || stream.sendTrailers(toHttp2(body.trailers())));
  const { content } = body;
  const ending = Buffer.isBuffer(content) ? "complete" : await pour(content, stream, batchBytes);
  if (ending !== "complete") stream.destroy(new Error("the body was cut short"));
  else if (Buffer.isBuffer(content) && content.length > 0) stream.end(content);
  else stream.end();
  return ending;
}
