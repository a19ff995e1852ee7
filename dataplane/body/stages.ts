// A body passes through a list of stages in each direction. An empty list costs nothing.
import type { Readable, Transform } from "node:stream";
import { buffer } from "node:stream/consumers";
import type { Coding } from "../../lib/http/codings.ts";
import { codingOf } from "../../lib/http/codings.ts";
import { valuesOf, withHeader, without } from "../../lib/http/headers.ts";
import type { Cancellation } from "../exchange/cancellation.ts";
import { UnreadableResponse } from "../exchange/failure.ts";
import type { Response } from "../exchange/message.ts";
import type { Reservation } from "../limits/reservation.ts";
import { chain, streamOf } from "./streams.ts";

export interface Stage {
  /** The most that it changes: bytes in their place, the length too, or the meaning, so that no validator holds. */
  changes: "bytes" | "length" | "meaning";
  /** The stream fails if the body may not pass. */
  stream(): Transform;
  /** Whether a body that has come whole, given one character a byte, can be seen at once to need no change. */
  passes?(text: string): boolean;
  /** Whether the head waits for the end of the body, so that a failure can still be a refusal. */
  whole?: boolean;
}

/** A body up to this long whose length may change is taken whole, so that it keeps a Content-Length. */
const WHOLE_BYTES = 64 * 1024;
const OF_THE_CODING = /^(content-(length|md5)|(content-|repr-)?digest|x-amz-crc32|x-amz-checksum-.*|x-goog-hash)$/i;
const OF_THE_MEANING = /^(content-encoding|etag)$/i;

export const throughStages = (content: Readable | Buffer, stages: Stage[]): Readable | Buffer =>
  stages.reduce((source, stage) => chain(source, stage.stream()), content);

function passesAll(content: Buffer, coding: Coding | "identity", stages: Stage[]): boolean {
  if (stages.some(({ passes }) => !passes)) return false;
  const plain = coding === "identity" ? content : coding.decodeSmall?.(content);
  // A gzip header has room for a name and a comment, so the bytes as they came are searched too.
  const text = plain && plain.toString("latin1") + (plain === content ? "" : content.toString("latin1"));
  return text !== undefined && stages.every(({ passes }) => passes?.(text));
}

/** Decodes a response's body, takes it through the stages, and gives it the coding and headers that then fit. */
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

  const changes = new Set(stages.map((stage) => stage.changes));
  const rewrites = changes.has("meaning");
  const streams = stages.map((stage) => stage.stream());
  if (coding !== "identity") streams.unshift(...reservation.decoding(coding));
  if (coding !== "identity" && !rewrites) streams.push(coding.encoder());
  const content = streams.reduce<Readable>(chain, streamOf(body.content));
  cancellation.listen(() => {
    for (const stream of streams) stream.destroy();
  });

  let { headers } = response;
  const sameCoding = coding === "identity" && !rewrites;
  const resized = sameCoding && changes.has("length");
  const small = resized && Number(valuesOf(headers, "content-length")[0]) <= WHOLE_BYTES;
  // A client that checks a sum of the origin's bytes would refuse ours.
  if (!sameCoding) headers = headers.filter(([name]) => !OF_THE_CODING.test(name));
  if (rewrites) headers = headers.filter(([name]) => !OF_THE_MEANING.test(name));
  if (!small && !stages.some(({ whole }) => whole)) {
    if (resized) headers = without(headers, "content-length");
    return { ...response, headers, body: { content, trailers: body.trailers } };
  }
  if (small) reservation.chargeResponse(WHOLE_BYTES);
  const whole = await buffer(content);
  reservation.chargeResponse(whole.length);
  headers = withHeader(headers, "Content-Length", String(whole.length));
  return { ...response, headers, body: { content: whole, trailers: body.trailers, charged: true } };
}
