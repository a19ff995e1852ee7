// Between Node's HTTP/2 streams and the protocol-neutral types, on either side of the gate.
import type { Http2Stream, IncomingHttpHeaders, OutgoingHttpHeaders } from "node:http2";
import { PassThrough, type Readable } from "node:stream";
import { endToEnd, type Header, pairs, valuesOf } from "../../lib/http/headers.ts";
import type { Body, Ending } from "../exchange.ts";
import { pour } from "./streams.ts";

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
  for (const [name, value] of headers)
    grouped.set(name.toLowerCase(), [...(grouped.get(name.toLowerCase()) ?? []), value]);
  const fields = [...grouped].map(([name, values]) => [name, SINGLE.test(name) ? values.join(", ") : values]);
  return { ...pseudo, ...Object.fromEntries(fields) };
}

/** Node ends a stream that was reset as if it were whole. This body fails instead. */
export function bodyOf(stream: Http2Stream, headers: Header[]): Body<Readable> {
  const content = new PassThrough().on("error", () => {});
  const [declared] = valuesOf(headers, "content-length");
  let trailers: Header[] = [];
  let received = 0;
  const onTrailers: HeadersListener = (_headers, _flags, raw) => {
    trailers = endToEnd(fromHttp2(raw));
  };
  const cut = (): void => {
    if (!content.writableEnded)
      content.destroy(Object.assign(new Error("the stream was reset"), { code: "ECONNRESET" }));
  };
  stream.on("trailers", onTrailers as () => void).once("close", cut);
  stream.once("end", () => (stream.rstCode || received < Number(declared) ? cut() : content.end()));
  stream.pipe(content, { end: false });
  stream.on("data", (chunk: Buffer) => {
    received += chunk.length;
  });
  return { content, trailers: () => trailers };
}

/** Sends a body on a stream that was opened with `waitForTrailers`. */
export async function sendBody(body: Body, stream: Http2Stream): Promise<Ending> {
  stream.once("wantTrailers", () => stream.destroyed || stream.closed || stream.sendTrailers(toHttp2(body.trailers())));
  const ending = await pour(body, stream);
  if (ending === "complete") stream.end();
  else stream.destroy(new Error("the body was cut short"));
  return ending;
}
