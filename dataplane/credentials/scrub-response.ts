import type { Header } from "../../lib/http/headers.ts";
import type { Stage } from "../body/stages.ts";
import { UnreadableResponse } from "../exchange/failure.ts";
import type { Response, ResponseHead } from "../exchange/message.ts";
import { echoOf } from "./echo.ts";
import { fieldMasker } from "./field-masker.ts";
import { MIN_BODY_SECRET_BYTES, type Secret, scrubber, scrubWhole } from "./scrubber.ts";

const MESSAGE_CODING = /^(grpc|connect-content)-encoding$/i;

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

/** Scrubs all of a response but its body's content. */
export function scrubFields(response: Response, secrets: Secret[]): Response {
  const { body } = response;
  const head = scrubHead(response, secrets);
  if (!body || secrets.length === 0) return head;
  return { ...head, body: { content: body.content, trailers: () => scrubHeaders(body.trailers(), secrets) } };
}

/** `fields` are members of a JSON answer that hold a credential of the origin's own making. */
export function scrubStages({ headers, body }: Response, secrets: Secret[], fields: string[]): Stage[] {
  const long = secrets.filter(isLong);
  if (!body || long.length === 0) return [];
  if (headers.some(compressesMessages)) {
    throw new UnreadableResponse(
      "its messages are compressed, so the gate cannot check them for the credential; turn the client's compression off",
    );
  }
  const scrub: Stage = {
    changes: long.every(({ inBodies }) => inBodies === "mask") ? "bytes" : "length",
    stream: () => scrubber(long),
    passes: (text) => !long.some(({ value }) => text.includes(echoOf(value).core.text)),
  };
  if (fields.length === 0) return [scrub];
  const passes = (text: string): boolean => !fields.some((name) => text.includes(name));
  return [{ changes: "bytes", stream: () => fieldMasker(fields), passes }, scrub];
}
