// A body passes through a list of stages in each direction. An empty list costs nothing.
import type { Readable, Transform } from "node:stream";
import { buffer } from "node:stream/consumers";
import { CodecStream } from "../../lib/http/codec.ts";
import type { Coding } from "../../lib/http/codings.ts";
import { codingOf } from "../../lib/http/codings.ts";
import { type Header, valuesOf, withHeader, without } from "../../lib/http/headers.ts";
import type { Cancellation } from "../exchange/cancellation.ts";
import { UnreadableResponse } from "../exchange/failure.ts";
import type { Body, Response } from "../exchange/message.ts";
import type { Reservation } from "../limits/reservation.ts";
import { type Filter, filtering, inSeries } from "./filter.ts";
import { HOLD_BYTES, Inspector } from "./inspector.ts";
import { chain, streamOf } from "./streams.ts";

export interface Stage {
  /** The most that it changes: bytes in their place, the length too, or the meaning, so that no validator holds. */
  changes: "nothing" | "bytes" | "length" | "meaning";
  /** The stream fails if the body may not pass. */
  stream(): Transform;
  /** Set if it only takes things out, so that a body which holds none of them can pass as it came. */
  filter?(): Filter;
  /** Whether a body that has come whole can be seen at once to need no change. */
  passes?(data: Buffer): boolean;
  /** Whether the head waits for the end of the body, so that a failure can still be a refusal. */
  whole?: boolean;
}

export function filterStage(changes: "bytes" | "length", filter: () => Filter, passes: Stage["passes"]): Stage {
  return { changes, filter, passes, stream: () => filtering(filter()) };
}

const SUM = /^(content-md5|(content-|repr-)?digest|x-amz-crc32|x-amz-checksum-.*|x-goog-hash)$/i;
const OF_THE_MEANING = /^(content-encoding|etag)$/i;

/** A client that checks the length or a sum of the origin's bytes would refuse ours. */
const recoded = (headers: Header[]): Header[] => without(headers, "content-length").filter(([name]) => !SUM.test(name));

const isValidator = ([name, value]: Header): boolean =>
  SUM.test(name) || (/^etag$/i.test(name) && !value.startsWith("W/"));

export const throughStages = (content: Readable | Buffer, stages: Stage[]): Readable | Buffer =>
  stages.reduce((source, stage) => chain(source, stage.stream()), content);

/** A stage that only reads has no use for bytes that are still compressed. */
const searching = (stages: Stage[]): Stage[] => stages.filter(({ changes }) => changes !== "nothing");

const filterOf = (stages: Stage[]): Filter => inSeries(stages.flatMap(({ filter }) => filter?.() ?? []));

function passesAll(content: Buffer, coding: Coding | "identity", stages: Stage[]): boolean {
  if (stages.some(({ passes }) => !passes)) return false;
  const passing = (data: Buffer, some = stages): boolean => some.every(({ passes }) => passes?.(data));
  if (coding === "identity") return passing(content);
  const plain = coding.decodeSmall?.(content);
  // A gzip header has room for a name and a comment, so the bytes as they came are searched too.
  return plain !== undefined && passing(plain) && passing(content, searching(stages));
}

/** Takes a response's body through the stages, and gives it the coding and headers that then fit. */
export async function respondThrough(
  response: Response,
  stages: Stage[],
  reservation: Reservation,
  cancellation: Cancellation,
): Promise<Response> {
  const { body } = response;
  if (!body || stages.length === 0) return response;
  const coding = codingOf(response.headers);
  if (coding === "unknown") {
    throw new UnreadableResponse("its Content-Encoding is one that the gate did not offer and cannot check");
  }
  if (Buffer.isBuffer(body.content) && passesAll(body.content, coding, stages)) return response;
  if (coding !== "identity" && stages.every(({ filter }) => filter))
    return inspect({ ...response, body }, coding, stages, reservation, cancellation);

  const changes = new Set(stages.map((stage) => stage.changes));
  const decodes = coding !== "identity";
  const rewrites = decodes || changes.has("meaning");
  const filters = stages.every(({ filter }) => filter);
  const streams = filters ? [filtering(filterOf(stages))] : stages.map((stage) => stage.stream());
  if (decodes) streams.unshift(new CodecStream(reservation.decoders(coding)()));
  const content = streams.reduce<Readable>(chain, streamOf(body.content));
  cancellation.listen(() => {
    for (const stream of streams) stream.destroy();
  });

  let { headers } = response;
  const resized = !rewrites && changes.has("length");
  // A body whose length may change is taken whole if it is short, so that it keeps a Content-Length.
  const length = resized ? Number(valuesOf(headers, "content-length")[0]) : Number.NaN;
  const short = length <= HOLD_BYTES;
  if (rewrites) headers = recoded(headers).filter(([name]) => !OF_THE_MEANING.test(name));
  if (!short && !stages.some(({ whole }) => whole)) {
    if (resized) headers = without(headers, "content-length");
    return { ...response, headers, body: { content, trailers: body.trailers } };
  }
  if (short) reservation.chargeResponse(length);
  const whole = await buffer(content);
  if (short) reservation.refund(length);
  reservation.chargeResponse(whole.length);
  headers = withHeader(headers, "Content-Length", String(whole.length));
  return { ...response, headers, body: { content: whole, trailers: body.trailers, charged: true } };
}

/** A compressed body keeps its bytes and its headers, unless the filters find something in it. */
async function inspect(
  response: Response & { body: Body },
  coding: Coding,
  stages: Stage[],
  reservation: Reservation,
  cancellation: Cancellation,
): Promise<Response> {
  const { headers, body } = response;
  const sized = valuesOf(headers, "content-length").length > 0;
  const inspector = new Inspector({
    coding,
    newDecoder: reservation.decoders(coding),
    newFilter: () => filterOf(stages),
    bytesFilter: filterOf(searching(stages)),
    sized,
    validated: headers.some(isValidator),
    expectsEcho: stages.some(({ changes }) => changes === "length"),
  });
  const content = chain(body.content, inspector.stream);
  cancellation.listen(() => content.destroy());
  reservation.watch({ content, trailers: body.trailers, waiting: () => inspector.memory });
  const original = sized || headers.some(([name]) => SUM.test(name)) ? await inspector.original : true;
  return { ...response, headers: original ? headers : recoded(headers), body: { content, trailers: body.trailers } };
}
