// A server's reply, in the form in which the gate reads it.
import type { Readable, Transform } from "node:stream";
import type { Coding } from "../../../lib/http/codings.ts";
import { type Header, valuesOf, without } from "../../../lib/http/headers.ts";
import { chain, streamOf } from "../../body/streams.ts";
import type { Body } from "../../exchange/exchange.ts";
import type { Passage } from "../../gate/passage.ts";

const OF_THE_BYTES = ["content-length", "content-encoding", "etag", "content-digest", "repr-digest"];

export const isEventStream = (headers: Header[]): boolean =>
  /^text\/event-stream\s*(;|$)/i.test(valuesOf(headers, "content-type")[0] ?? "");

/** The headers that still hold once the body has been decompressed or changed. */
export const forOtherBytes = (headers: Header[]): Header[] => OF_THE_BYTES.reduce(without, headers);

export function plainContent(passage: Passage, { content }: Body, coding: Coding | "identity"): Readable {
  const sent = streamOf(content);
  return coding === "identity" ? sent : passage.body.decoding(coding).reduce<Readable>(chain, sent);
}

/** Passes a reply through a stage, which ends when the client leaves. */
export function through({ exchange }: Passage, plain: Readable, stage: Transform): Transform {
  exchange.cancellation.listen(() => stage.destroy());
  return chain(plain, stage);
}
