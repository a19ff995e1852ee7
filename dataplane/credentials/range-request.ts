// A range could hold part of a secret, which no search would find. So the origin is asked for more on both sides.
import { type Header, isNamed, valuesOf, withHeader } from "../../lib/http/headers.ts";
import { type ByteRange, formatRange, parseRanges } from "../../lib/http/ranges.ts";
import type { RequestHead } from "../../lib/http/request.ts";
import type { ResponseHead } from "../exchange/message.ts";
import { echoOf, reachOf } from "./echo.ts";
import type { Injection } from "./inject.ts";
import { isLong, type Secret } from "./scrubber.ts";

export interface RangeRequest {
  /** What the origin is to get. */
  request: RequestHead;
  /** What the client asked for. Absent if that is not one range which the gate has widened. */
  wanted?: ByteRange;
  /** How many bytes on each side must be seen before a range can be called clean. */
  margin: number;
}

/** Azure's takes the place of the standard one. */
const WIDENED = ["x-ms-range", "range"];
/** With other methods, a range says where to write. Dropbox downloads with POST. */
const READING = ["GET", "POST", "QUERY"];
/** Margins are rounded up to this, so that they do not tell a secret's length. */
const MARGIN_STEP = 1024;

const ASKS_FOR_RANGE = /range$(?<!^(if|content)-range)/i;
const asksForRange = (header: Header): boolean => ASKS_FOR_RANGE.test(header[0]);
const isWidened = (header: Header): boolean => WIDENED.some((name) => isNamed(header, name));

function withRange(request: RequestHead, range: ByteRange): RequestHead {
  const headers = request.headers
    .filter(isWidened)
    .reduce((all, [name]) => withHeader(all, name, formatRange(range)), request.headers);
  return { ...request, headers };
}

/** Whether someone other than the gate has signed the range, as S3 and GCS allow in a link. */
const signsRange = ({ target }: RequestHead): boolean =>
  /[?&]X-\w+-SignedHeaders=([^&]*(;|%3B))?range(;|%3B|&|$)/i.test(target);

function marginFor(secrets: Secret[]): number {
  const reach = Math.max(0, ...secrets.filter(isLong).map(({ value }) => reachOf(echoOf(value))));
  return Math.ceil(reach / MARGIN_STEP) * MARGIN_STEP;
}

/** For a part that the client has asked for in a way that the gate does not know. S3's parts are as they were uploaded. */
export function unknownRange(
  { request, secrets }: Injection,
  { status, headers }: ResponseHead,
): RangeRequest | undefined {
  if (status !== 206 || !/^bytes/i.test(valuesOf(headers, "content-range").join())) return undefined;
  const margin = marginFor(secrets);
  return margin === 0 || /[?&]partNumber=\d/.test(request.target) ? undefined : { request, margin };
}

/** Undefined if the request asks for no range, or its answer is not searched. */
export function widenRange({ request, secrets, signer }: Injection): RangeRequest | undefined {
  const margin = request.headers.some(asksForRange) ? marginFor(secrets) : 0;
  if (margin === 0) return undefined;
  const [value = ""] = WIDENED.flatMap((name) => valuesOf(request.headers, name));
  const [wanted, ...others] = parseRanges(value) ?? [];
  if (!wanted || !READING.includes(request.method) || (!signer && signsRange(request))) return { request, margin };
  // Any server may answer several ranges with the whole, as S3 does, so clients are ready for that.
  if (others.length > 0)
    return { request: { ...request, headers: request.headers.filter((any) => !isWidened(any)) }, margin };
  const wider =
    "suffix" in wanted
      ? { suffix: wanted.suffix + margin }
      : { start: Math.max(wanted.start - margin, 0), end: wanted.end + margin };
  return { request: withRange(request, wider), wanted, margin };
}

export const fromTheStart = ({ request }: RangeRequest): RequestHead =>
  withRange(request, { start: 0, end: Number.POSITIVE_INFINITY });
