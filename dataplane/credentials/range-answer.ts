// Cuts the client's range out of the wider one, once that has been scrubbed.
import { Transform } from "node:stream";
import { codingOf } from "../../lib/http/codings.ts";
import { valuesOf, withHeader } from "../../lib/http/headers.ts";
import { type ContentRange, formatContentRange, parseContentRange, type Span, select } from "../../lib/http/ranges.ts";
import { chain, streamOf } from "../body/streams.ts";
import { UnreadableResponse } from "../exchange/failure.ts";
import { NO_TRAILERS, type Response } from "../exchange/message.ts";
import type { RangeRequest } from "./range-request.ts";

/** Sums of the bytes that were sent, unlike those of the whole, such as Repr-Digest and x-goog-hash. */
const OF_THE_PART = /^(content-(md5|digest)|x-amz-checksum-.*|x-ms-content-crc64)$/i;

const UNCHECKED =
  "it is a range that could begin or end inside a credential; ask for the whole, or for one range of bytes";

const contentRangeOf = ({ headers }: Response): string => valuesOf(headers, "content-range").join();

/** Some servers send a range with status 200. */
const partOf = (response: Response): ContentRange | undefined =>
  response.status === 200 || response.status === 206 ? parseContentRange(contentRangeOf(response)) : undefined;

const isWhole = ({ start, end, total }: ContentRange): boolean => start === 0 && end === total;

/** Whether it is only part of a compressed body, which can be decoded from its start alone. */
export function lacksItsStart(response: Response): boolean {
  const part = partOf(response);
  return part !== undefined && !isWhole(part) && typeof codingOf(response.headers) === "object";
}

/** Whether it may be bytes from somewhere unknown. Ranges of items, as PostgREST has them, cut no secret. */
function isUnplaced(response: Response): boolean {
  if (response.status !== 206) return response.status === 200 && /bytes/i.test(contentRangeOf(response));
  return /^$|bytes/i.test(contentRangeOf(response));
}

/** Passes a span of a stream. With `enough`, it ends there, and calls that. */
function slicer({ start, end }: Span, enough?: () => void): Transform {
  let offset = 0;
  return new Transform({
    transform(chunk: Buffer, _, done) {
      const slice = chunk.subarray(Math.max(start - offset, 0), Math.max(end - offset, 0));
      offset += chunk.length;
      if (slice.length > 0) this.push(slice);
      if (!enough || offset < end) return done();
      this.once("end", enough).push(null);
    },
  });
}

function unsatisfiable(total: number): Response {
  return {
    status: 416,
    headers: [
      ["Content-Range", `bytes */${total}`],
      ["Content-Length", "0"],
    ],
  };
}

/**
 * The client gets its range without the checksums of the wider one, a shorter range if the origin sent less, or 416
 * beyond the end. An object that is stored compressed is read from its start with a second GET; if it holds a secret,
 * or the request needed approval, the answer is refused or cut.
 */
export async function answerRange(
  { wanted, margin }: RangeRequest,
  sent: Response,
  scrub: (response: Response) => Promise<Response>,
): Promise<Response> {
  const part = partOf(sent);
  if (sent.body && !part && isUnplaced(sent)) throw new UnreadableResponse(UNCHECKED);
  if (!sent.body || !part) return scrub(sent);
  const source = streamOf(sent.body.content);
  const { total } = part;
  const { start, end: last } = wanted ? select(wanted, total) : part;
  if (start >= total && Number.isFinite(total)) {
    source.destroy();
    return unsatisfiable(total);
  }
  // An origin may send less than was asked for, and then so does the gate.
  const end = Math.min(last, part.end === total ? total : part.end - margin);
  const covered = part.start === 0 || part.start + margin <= start;
  if (!covered || start >= end || lacksItsStart(sent)) throw new UnreadableResponse(UNCHECKED);

  const length = String(part.end - part.start);
  const { headers, body, ...head } = await scrub({
    ...sent,
    status: 206,
    headers: withHeader(sent.headers, "Content-Length", length),
  });
  if (!body || valuesOf(headers, "content-length").join() !== length) {
    if (body) streamOf(body.content).destroy();
    throw new UnreadableResponse("it is a range of a compressed body that holds a credential; ask for the whole");
  }
  if (start === part.start && end === part.end) return { ...head, status: sent.status, headers, body };

  // A margin is read to its end, which keeps the connection. The rest of a compressed body is not.
  const enough = part.end - end > margin ? () => source.destroy() : undefined;
  const content = chain(body.content, slicer({ start: start - part.start, end: end - part.start }, enough));
  const placed = withHeader(headers, "Content-Range", formatContentRange({ start, end, total }));
  return {
    ...head,
    status: sent.status,
    headers: withHeader(placed, "Content-Length", String(end - start)).filter(([name]) => !OF_THE_PART.test(name)),
    body: { content, trailers: NO_TRAILERS },
  };
}
