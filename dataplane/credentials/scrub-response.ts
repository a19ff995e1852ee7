// Removes echoes of the injected secrets from everything that an origin sends back.
import type { Readable, Transform } from "node:stream";
import { buffer } from "node:stream/consumers";
import { codingOf } from "../../lib/http/codings.ts";
import { type Header, valuesOf, withHeader, without } from "../../lib/http/headers.ts";
import { chain, streamOf } from "../body/streams.ts";
import type { Response, ResponseHead } from "../exchange/exchange.ts";
import { UnreadableResponse } from "../exchange/failure.ts";
import type { Reservation } from "../limits/reservation.ts";
import { echoOf } from "./echo.ts";
import { fieldMasker } from "./field-masker.ts";
import { MIN_BODY_SECRET_BYTES, type Secret, scrubber, scrubWhole } from "./scrubber.ts";

/** A body up to this long whose length may change is scrubbed whole, so that it keeps a Content-Length. */
const WHOLE_BYTES = 64 * 1024;
const MESSAGE_CODING = /^(grpc|connect-content)-encoding$/i;
const BODY_SUM = /^(content-md5|(content-|repr-)?digest|x-amz-crc32|x-amz-checksum-.*|x-goog-hash)$/i;

function scrubText(text: string, secrets: Secret[]): string {
  return scrubWhole(Buffer.from(text, "latin1"), secrets).toString("latin1");
}

const inHeaders = (secrets: Secret[]): Secret[] => secrets.map((secret) => ({ ...secret, inBodies: "placeholder" }));
const isLong = ({ value }: Secret): boolean => Buffer.byteLength(value) >= MIN_BODY_SECRET_BYTES;

function mayEcho(secrets: Secret[], headers: Header[], reason = ""): boolean {
  return secrets.some(({ value }) => {
    const { text } = echoOf(value).core;
    return reason.includes(text) || headers.some((header) => header[0].includes(text) || header[1].includes(text));
  });
}

function scrubHeaders(headers: Header[], secrets: Secret[]): Header[] {
  const all = inHeaders(secrets);
  // A short secret is part of many a name or length by chance, and a message cannot be read without those.
  return headers
    .filter(([name]) => scrubText(name, all.filter(isLong)) === name)
    .map(([name, value]) => [
      name,
      scrubText(value, /^content-(length|encoding|type)$/i.test(name) ? all.filter(isLong) : all),
    ]);
}

export function scrubHead<T extends ResponseHead>(head: T, secrets: Secret[]): T {
  if (!mayEcho(secrets, head.headers, head.reason)) return head;
  const reason = head.reason && scrubText(head.reason, inHeaders(secrets));
  return { ...head, reason, headers: scrubHeaders(head.headers, secrets) };
}

/** gRPC and Connect compress each message by itself, and some servers do so whenever the request was compressed. */
const compressesMessages = (header: Header): boolean =>
  MESSAGE_CODING.test(header[0]) && !/^(identity)?$/i.test(header[1]);

/** Whether a body that has come whole can be seen at once to need no change. Most can, and are spared the stages. */
function isClean(content: Buffer, headers: Header[], secrets: Secret[], fields: string[]): boolean {
  const coding = codingOf(headers);
  const plain = coding === "identity" ? content : coding === "unknown" ? undefined : coding.decodeSmall?.(content);
  if (!plain) return false;
  // A gzip header has room for a name and a comment, so the bytes as they came are searched too.
  const text = plain.toString("latin1") + (plain === content ? "" : content.toString("latin1"));
  return (
    !secrets.some(({ value }) => text.includes(echoOf(value).core.text)) && !fields.some((name) => text.includes(name))
  );
}

/** `fields` are members of a JSON answer that hold a credential of the origin's own making. */
export async function scrubResponse(
  response: Response,
  secrets: Secret[],
  fields: string[],
  reservation: Reservation,
): Promise<Response> {
  const head = scrubHead(response, secrets);
  if (!response.body || secrets.length === 0) return head;
  const { content: sent, trailers: sentTrailers } = response.body;
  const trailers = (): Header[] => scrubHeaders(sentTrailers(), secrets);
  const long = secrets.filter(isLong);
  if (long.length > 0 && response.headers.some(compressesMessages)) {
    throw new UnreadableResponse(
      "its messages are compressed, so the gate cannot check them for the credential; turn the client's compression off",
    );
  }
  if (long.length === 0 || (Buffer.isBuffer(sent) && isClean(sent, response.headers, long, fields))) {
    return { ...head, body: { content: sent, trailers } };
  }

  const content = streamOf(sent);
  const coding = codingOf(response.headers);
  if (coding === "unknown") {
    throw new UnreadableResponse(
      "its Content-Encoding is one that the gate did not offer and cannot check for the credential",
    );
  }
  const keepsLength = coding === "identity" && long.every(({ inBodies }) => inBodies === "mask");
  const masks = fields.length > 0 ? [fieldMasker(fields)] : [];
  if (!keepsLength && coding === "identity" && Number(valuesOf(response.headers, "content-length")[0]) <= WHOLE_BYTES) {
    reservation.chargeResponse(WHOLE_BYTES);
    const clean = scrubWhole(await buffer(masks.reduce<Readable>(chain, content)), long);
    reservation.chargeResponse(clean.length);
    const headers = withHeader(head.headers, "Content-Length", String(clean.length));
    return { ...head, headers, body: { content: clean, trailers } };
  }
  const stages: Transform[] =
    coding === "identity"
      ? [...masks, scrubber(long)]
      : [...reservation.decoding(coding), ...masks, scrubber(long), coding.encoder()];
  const sized = keepsLength ? head.headers : without(head.headers, "content-length");
  // A client that checks a sum of the origin's compressed bytes would refuse ours.
  const headers = coding === "identity" ? sized : sized.filter(([name]) => !BODY_SUM.test(name));
  return { ...head, headers, body: { content: stages.reduce<Readable>(chain, content), trailers } };
}
