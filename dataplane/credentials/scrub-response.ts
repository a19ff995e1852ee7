import { codingOf } from "../../lib/http/codings.ts";
import { type Header, namedOneOf, valuesOf } from "../../lib/http/headers.ts";
import { HOLD_BYTES } from "../body/inspector.ts";
import { filterStage, type Stage } from "../body/stages.ts";
import { UnreadableResponse } from "../exchange/failure.ts";
import type { Response, ResponseHead } from "../exchange/message.ts";
import { byMessage, hasMessages } from "./by-message.ts";
import { echoOf, mayHold, narrowing } from "./echo.ts";
import { fieldMasker, mayHoldField } from "./field-masker.ts";
import { isLong, type Secret, scrubFilter, scrubWhole } from "./scrubber.ts";

const isMessageCoding = namedOneOf(["grpc-encoding", "connect-content-encoding"]);

function scrubText(text: string, secrets: Secret[]): string {
  return scrubWhole(Buffer.from(text, "latin1"), secrets).toString("latin1");
}

const inHeaders = (secrets: Secret[]): Secret[] => secrets.map((secret) => ({ ...secret, inBodies: "placeholder" }));

/** Makes the test of whether some data may hold an echo of any of the secrets. */
function mayEcho(secrets: Secret[]): (data: Buffer) => boolean {
  const suspects = narrowing(secrets);
  return (data) => suspects(data).some(({ value }) => mayHold(echoOf(value), data));
}

function textOf({ reason = "", headers }: ResponseHead): Buffer {
  let text = reason;
  for (const { 0: name, 1: value } of headers) text += `\n${name}\n${value}`;
  return Buffer.from(text, "latin1");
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
  if (secrets.length === 0 || !mayEcho(secrets)(textOf(head))) return head;
  const reason = head.reason && scrubText(head.reason, inHeaders(secrets));
  return { ...head, reason, headers: scrubHeaders(head.headers, secrets) };
}

/** gRPC and Connect compress each message by itself, and some servers do so whenever the request was compressed. */
const compressesMessages = (header: Header): boolean => isMessageCoding(header) && !/^(identity)?$/i.test(header[1]);

/** Scrubs all of a response but its body's content. */
export function scrubFields(response: Response, secrets: Secret[]): Response {
  const { body } = response;
  const head = scrubHead(response, secrets);
  if (!body || secrets.length === 0) return head;
  return { ...head, body: { content: body.content, trailers: () => scrubHeaders(body.trailers(), secrets) } };
}

/** Whether a length goes out before the gate can know that there is no echo: that of a range, a message or a long body. */
function hasFixedLength({ status, headers }: Response): boolean {
  if (status === 206 || hasMessages(headers)) return true;
  return codingOf(headers) === "identity" && Number(valuesOf(headers, "content-length")[0]) > HOLD_BYTES;
}

/**
 * `fields` are members of a JSON answer that hold a credential of the origin's own making.
 * A header credential becomes as many `*` as it had bytes. A query or body credential becomes the placeholder, so that
 * a link to the next page works, unless a length has gone out already. In base64, hex or UTF-16 it is `*` in that
 * encoding, so that the rest still decodes.
 */
export function scrubStages(response: Response, secrets: Secret[], fields: string[]): Stage[] {
  const { headers, body } = response;
  let long = secrets.filter(isLong);
  if (!body || long.length === 0) return [];
  if (headers.some(compressesMessages)) {
    throw new UnreadableResponse(
      "its messages are compressed, so the gate cannot check them for the credential; turn the client's compression off",
    );
  }
  const masks = (): boolean => long.every(({ inBodies }) => inBodies === "mask");
  if (!masks() && hasFixedLength(response)) long = long.map((secret) => ({ ...secret, inBodies: "mask" }));
  const isSuspect = mayEcho(long);
  const scrub = filterStage(
    masks() ? "bytes" : "length",
    () => (hasMessages(headers) ? byMessage(() => scrubFilter(long)) : scrubFilter(long)),
    (data) => !isSuspect(data),
  );
  if (fields.length === 0) return [scrub];
  return [
    filterStage(
      "bytes",
      () => fieldMasker(fields),
      (data) => !mayHoldField(fields, data),
    ),
    scrub,
  ];
}
