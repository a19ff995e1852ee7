// Between Node's HTTP/2 streams and the protocol-neutral types, on either side of the gate.
import type { Http2Stream, IncomingHttpHeaders, OutgoingHttpHeaders } from "node:http2";
import { finished, PassThrough, type Readable } from "node:stream";
import { endToEnd, type Header, pairs } from "../../lib/http/headers.ts";
import { noteRead } from "../body/spent-buffers.ts";
import { connectionReset } from "../exchange/failure.ts";
import type { Body, Ending } from "../exchange/message.ts";
import { compact, noteSink, overheadOf, PIECE_BYTES } from "../limits/pieces.ts";

/** The default window of 64 KiB would cap a stream at one such window for each round trip. */
export const STREAM_WINDOW_BYTES = 512 * 1024;
export const SESSION_WINDOW_BYTES = 8 * 1024 * 1024;

/** Node passes the headers in their order as an undocumented last argument of each event that has headers. */
export type HeadersListener = (headers: IncomingHttpHeaders, flags: number, raw: string[]) => void;

export function fromHttp2(raw: string[]): Header[] {
  return pairs(raw).filter(([name]) => !name.startsWith(":"));
}

// Node refuses to repeat these, so their repeats are joined as RFC 9110, section 5.3 allows.
const SINGLE =
  /^(access-control-(allow-credentials|max-age|request-method)|age|authorization|content-(encoding|language|length|location|md5|range|type)|date|dnt|etag|expires|from|host|if-.*|last-modified|location|max-forwards|range|referer|retry-after|tk|upgrade-insecure-requests|user-agent|x-content-type-options)$/;

export function toHttp2(headers: Header[], pseudo: OutgoingHttpHeaders = {}): OutgoingHttpHeaders {
  const grouped = new Map<string, string[]>();
  for (const [name, value] of headers) {
    const lowerCase = name.toLowerCase();
    if (!grouped.get(lowerCase)?.push(value)) grouped.set(lowerCase, [value]);
  }
  const fields = [...grouped].map(([name, values]) => [name, SINGLE.test(name) ? values.join(", ") : values]);
  return { ...pseudo, ...Object.fromEntries(fields) };
}

/**
 * The body that a stream receives. Node ends a stream that was reset as if it were whole, and drops a whole one's
 * unread data when its connection closes. The only trace of END_STREAM is an end that is pushed while the stream is
 * still open, so this watches for that.
 */
export function bodyOf(stream: Http2Stream): Body<Readable> {
  const content = new PassThrough().on("error", () => {}).on("drain", () => stream.resume());
  let whole = stream.state.remoteClose === 1;
  let trailers: Header[] = [];
  const push = stream.push.bind(stream);
  stream.push = (chunk: Buffer | null): boolean => {
    if (chunk === null && !stream.closed) {
      whole = true;
      stream.resume();
    }
    return push(chunk && compact(chunk));
  };
  const onTrailers: HeadersListener = (_headers, _flags, raw) => {
    trailers = endToEnd(fromHttp2(raw));
  };
  const cut = (): void => {
    if (!content.writableEnded) content.destroy(connectionReset());
  };
  stream.on("data", (chunk) => content.destroyed || content.write(chunk) || whole || stream.pause());
  stream.on("data", noteRead);
  stream.on("trailers", onTrailers as () => void).once("close", cut);
  stream.once("end", () => (whole && !stream.rstCode ? content.end() : cut()));
  content.once("close", () => stream.resume());
  const waiting = (): number =>
    stream.readableLength + content.writableLength + content.readableLength + overheadOf(stream) + overheadOf(content);
  return { content, trailers: () => trailers, waiting };
}

function pour({ content }: Body, sink: Http2Stream, batchBytes: number): Promise<Ending> {
  if (Buffer.isBuffer(content)) {
    if (content.length > 0) sink.write(content);
    return Promise.resolve("complete");
  }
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

/** Sends a body on a stream that was opened with `waitForTrailers`. It may queue `batchBytes`, if that is over 16 KiB. */
export async function sendBody(body: Body, stream: Http2Stream, batchBytes = 0): Promise<Ending> {
  stream.once("wantTrailers", () => stream.destroyed || stream.closed || stream.sendTrailers(toHttp2(body.trailers())));
  const ending = await pour(body, stream, batchBytes);
  if (ending === "complete") stream.end();
  else stream.destroy(new Error("the body was cut short"));
  return ending;
}
