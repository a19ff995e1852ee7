// Replaces the value of one field of a body, and keeps every other byte. The sandbox chooses the body and its type, so
// each function gives up where another parser could take that value for a part of some other field.
import { findNodeAtLocation } from "jsonc-parser";
import { type Header, valuesOf } from "../http/headers.ts";
import { multipartFields } from "../http/multipart.ts";
import { bodyFormat } from "../http/request.ts";
import { parseJson } from "../json/parse.ts";
import { formDecode } from "./form.ts";

/**
 * The most JSON that is parsed for a credential's place, which happens without a pause.
 * @limit requests :: JSON with a place in `auth` :: {MAX_PLACED_JSON bytes} :: It passes unfilled; 400
 * `unreadable_body` if the field has dots
 */
export const MAX_PLACED_JSON = 64 * 1024;

export interface Filling {
  /** In JSON, dots lead into objects. */
  field: string;
  /** The field is filled only if it holds one of these. */
  sent: string[];
  value: string;
}

const MULTIPART = /^multipart\/form-data; ?boundary=("?)([\w'+.-]{1,70})\1$/i;
const PART_HEAD =
  /^\r\ncontent-disposition: form-data; name="([\w.[\]-]+)"(; filename="[^"\\\r\n]*")?\r\n(?:content-type: (?!multipart|message)[ -~]+\r\n)?\r\n/i;

const spliced = (text: string, start: number, length: number, value: string): string =>
  text.slice(0, start) + value + text.slice(start + length);

function inForm(text: string, { field, sent, value }: Filling): string | undefined {
  // An origin may read JSON whatever the type says.
  if (!/^\w[\w.%[\]-]{0,256}=/.test(text)) return undefined;
  const at = `&${text}`.indexOf(`&${field}=`);
  if (at < 0) return undefined;
  const start = at + field.length + 1;
  const [written = ""] = text.slice(start, start + 1024).split("&", 1);
  return sent.includes(formDecode(written))
    ? spliced(text, start, written.length, encodeURIComponent(value))
    : undefined;
}

function inMultipart(
  body: Buffer,
  type: string,
  boundary: string,
  { field, sent, value }: Filling,
): Buffer | undefined {
  if (value.includes(boundary)) return undefined;
  for (const [, content, { head, start }] of multipartFields(type, body) ?? []) {
    const [, name, file] = PART_HEAD.exec(head) ?? [];
    if (!name) return undefined;
    if (name === field && !file && sent.includes(content.toString("latin1")))
      return Buffer.concat([body.subarray(0, start), Buffer.from(value), body.subarray(start + content.length)]);
  }
  return undefined;
}

function inJson(body: Buffer, { field, sent, value }: Filling): Buffer | undefined {
  const json = body.length <= MAX_PLACED_JSON ? parseJson(body) : undefined;
  const node = json && findNodeAtLocation(json.tree, field.split("."));
  if (!json || node?.type !== "string" || !sent.includes(node.value)) return undefined;
  // An origin may read a form whatever the type says, and the value would then be the end of this field's.
  const before = json.text.slice(Math.max(json.text.lastIndexOf("&", node.offset), 0), node.offset);
  if (/[&;][\w.%[\]+-]+=/.test(before)) return undefined;
  return Buffer.from(spliced(json.text, node.offset, node.length, JSON.stringify(value)));
}

const boundaryOf = (headers: Header[]): string | undefined =>
  MULTIPART.exec(valuesOf(headers, "content-type").join())?.[2];

export const hasFields = (headers: Header[]): boolean => (bodyFormat(headers) ?? boundaryOf(headers)) !== undefined;

/** Undefined if there is nothing to fill. */
export function fillField(body: Buffer, headers: Header[], filling: Filling): Buffer | undefined {
  const format = bodyFormat(headers);
  if (format === "json") return inJson(body, filling);
  const boundary = boundaryOf(headers);
  if (boundary) return inMultipart(body, valuesOf(headers, "content-type").join(), boundary, filling);
  const filled = format && inForm(body.toString("latin1"), filling);
  return filled ? Buffer.from(filled, "latin1") : undefined;
}
