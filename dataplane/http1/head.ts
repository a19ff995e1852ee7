// The head of an HTTP/1.1 message (RFC 9112), one character a byte. Whatever two parsers could read differently is
// refused, and what passes is written anew, so the next hop reads exactly what the gate judged.

import { type Header, isNamed } from "../../lib/http/headers.ts";
import type { DetailOf } from "../../lib/refusals/codes.ts";

/** Why bytes are no HTTP/1.1 message. It quotes none of them. */
export class Malformed extends Error {
  /** One word for the log. */
  readonly detail: DetailOf<"bad_request">;

  constructor(detail: DetailOf<"bad_request">, why: string) {
    super(why);
    this.detail = detail;
  }
}

/** Where a body ends: after so many bytes, at its last chunk, or with the connection. */
export type Framing = number | "chunked" | "close";

interface Head {
  /** HTTP/1.0, which has no chunks and no interim responses. */
  old: boolean;
  headers: Header[];
  /** Absent if the message names none. */
  framing?: Framing;
}

const REQUEST_LINE = /^([\w-]+) ([!-~\x80-\xff]+) HTTP\/1\.([01])\r\n/;
const STATUS_LINE = /^HTTP\/1\.([01]) ([1-9]\d\d)(?: ([\t -~\x80-\xff]*))?\r\n/;
const FIELD = /[!#$%&'*+.^_`|~0-9A-Za-z-]+:[\t -~\x80-\xff]*\r\n/y;
const NOT_IN_NAME = /[^!#$%&'*+.^_`|~0-9A-Za-z-]|^$/;
const NOT_IN_LINE = /[^\t -~\x80-\xff]/;

const isBlank = (code: number): boolean => code === 32 || code === 9;

/** Reads header lines, each with its CRLF, from `start` to the end of the text. */
export function parseFields(text: string, start: number): Header[] {
  const headers: Header[] = [];
  for (let at = start; at < text.length; at = FIELD.lastIndex) {
    FIELD.lastIndex = at;
    if (!FIELD.test(text)) {
      throw new Malformed(
        "bad_header",
        "a header is folded, has a space before its colon or holds a control character",
      );
    }
    const colon = text.indexOf(":", at);
    let from = colon + 1;
    let to = FIELD.lastIndex - 2;
    while (from < to && isBlank(text.charCodeAt(from))) from++;
    while (to > from && isBlank(text.charCodeAt(to - 1))) to--;
    headers.push([text.slice(at, colon), text.slice(from, to)]);
  }
  return headers;
}

/** The framing that a message's headers name. There may be only one. */
export function framingOf(headers: Header[], old = false): Framing | undefined {
  let framing: Framing | undefined;
  for (const header of headers) {
    const sized = isNamed(header, "content-length");
    if (!sized && !isNamed(header, "transfer-encoding")) continue;
    if (framing !== undefined) throw new Malformed("bad_framing", "it gives the length of its body more than once");
    if (sized && !/^\d{1,15}$/.test(header[1])) throw new Malformed("bad_framing", "its Content-Length is no number");
    if (!sized && (old || header[1].toLowerCase() !== "chunked")) {
      throw new Malformed("bad_framing", "its Transfer-Encoding is not plain chunked, in HTTP/1.1");
    }
    framing = sized ? Number(header[1]) : "chunked";
  }
  return framing;
}

function badRequestLine(text: string): Malformed {
  if (!/^[\w-]+ /.test(text)) {
    return new Malformed("not_http", "it does not begin with an HTTP method; the proxy's URL starts with http://");
  }
  return /^[^\r\n]* HTTP\/1\.[01]\r\n/.test(text)
    ? new Malformed("bad_target", "its URL holds a character that must be percent-encoded, such as a space")
    : new Malformed("not_http", "its first line does not end in HTTP/1.1 and CRLF");
}

export type RequestStart = Head & { method: string; target: string };

export function parseRequest(text: string): RequestStart {
  const line = REQUEST_LINE.exec(text);
  if (!line) throw badRequestLine(text);
  const old = line[3] === "0";
  const headers = parseFields(text, line[0].length);
  return { method: line[1] ?? "", target: line[2] ?? "", old, headers, framing: framingOf(headers, old) };
}

export function parseResponse(text: string): Head & { status: number; reason: string } {
  const line = STATUS_LINE.exec(text);
  if (!line) throw new Malformed("not_http", "its status line is broken");
  const old = line[1] === "0";
  const headers = parseFields(text, line[0].length);
  return { status: Number(line[2]), reason: line[3] ?? "", old, headers, framing: framingOf(headers, old) };
}

/** Throws on a name or value that would end its line. HTTP/2 and injected credentials have not been through `FIELD`. */
export function formatFields(headers: Header[]): string {
  let text = "";
  for (const { 0: name, 1: value } of headers) {
    if (NOT_IN_NAME.test(name) || NOT_IN_LINE.test(value)) throw new Malformed("bad_header", "a header is not legal");
    text += `${name}: ${value}\r\n`;
  }
  return text;
}

/** `hop` is more lines, each with its CRLF, that describe this connection. */
export function formatHead(startLine: string, headers: Header[], hop = ""): string {
  if (NOT_IN_LINE.test(startLine)) throw new Malformed("not_http", "its first line is not legal");
  return `${startLine}\r\n${formatFields(headers)}${hop}\r\n`;
}
