// A request in HTTP/1.1, for the origin.
import { type Header, isNamed, valuesOf, withHeader, without } from "../../lib/http/headers.ts";
import { formatOrigin } from "../../lib/http/request.ts";
import { type Framing, formatHead, framingOf } from "../http1/head.ts";
import { isForwarded, type Outbound } from "./outbound.ts";
import { loginHeaders } from "./parent.ts";

/** Some origins answer 411 if a request with another method has no length. */
const BODILESS = ["GET", "HEAD", "DELETE", "OPTIONS", "TRACE"];

// HTTP/2 sends each cookie as a field of its own, and HTTP/1.1 allows only one (RFC 9113, section 8.2.3).
function joinCookies(headers: Header[]): Header[] {
  const cookies = valuesOf(headers, "cookie");
  return cookies.length > 1 ? withHeader(headers, "cookie", cookies.join("; ")) : headers;
}

export function formatRequest(outbound: Outbound, last: boolean): { head: string; framing: Framing } {
  const { request, body, wantsTrailers, multiplexed } = outbound;
  const declared = framingOf(request.headers);
  const framing = declared ?? (body ? "chunked" : 0);
  let hop = `Connection: ${request.upgrade ? "Upgrade" : last ? "close" : "keep-alive"}`;
  hop += wantsTrailers ? ", TE\r\nTE: trailers\r\n" : "\r\n";
  if (request.upgrade) hop += "Upgrade: websocket\r\n";
  if (framing === "chunked") hop += "Transfer-Encoding: chunked\r\n";
  else if (declared === undefined && !BODILESS.includes(request.method)) hop += "Content-Length: 0\r\n";
  const sent = multiplexed ? joinCookies(request.headers) : request.headers;
  const headers = framing === "chunked" ? sent : without(sent, "trailer");
  const { via } = outbound.route;
  if (via && isForwarded(outbound)) {
    const url = formatOrigin(request.origin) + (request.target === "*" ? "" : request.target);
    // With Max-Forwards, the parent answers a TRACE itself, and echoes its own login.
    const fields = [...without(headers, "max-forwards"), ...loginHeaders(via)];
    return { head: formatHead(`${request.method} ${url} HTTP/1.1`, fields, hop), framing };
  }
  return { head: formatHead(`${request.method} ${request.target} HTTP/1.1`, headers, hop), framing };
}

/** A word and a space, or as much of that as has come. */
const LIKE_A_REQUEST = /^\s*([A-Za-z][\w-]*([\t ]|$)|$)/;

const confuses = (header: Header): boolean =>
  isNamed(header, "transfer_encoding") ||
  isNamed(header, "content_length") ||
  (isNamed(header, "expect") && header[1] !== "100-continue");

/**
 * An origin that overlooks a body, or frames it by another header, takes it for the start of another request. The next
 * head on that connection would complete it, and lend it a credential. This calls `doubt` if a request invites that:
 * at once, or with the first bytes of its body.
 */
export function watchForMisreading({ request: { method, headers }, body }: Outbound, doubt: () => void): void {
  if (!body) return;
  const check = (start: Buffer): unknown => LIKE_A_REQUEST.test(start.toString("latin1", 0, 64)) && doubt();
  if (BODILESS.includes(method) || headers.some(confuses)) doubt();
  else if (Buffer.isBuffer(body.content)) check(body.content);
  else body.content.once("data", check);
}
