import { parseAuthority } from "../../lib/destination/host.ts";
import { formatEndpoint } from "../../lib/endpoint.ts";
import { endToEnd, type Header, SESSION_HEADER, valuesOf, without } from "../../lib/http/headers.ts";
import { DEFAULT_PORTS, type Origin, type RequestHead } from "../../lib/http/request.ts";
import type { Exchange } from "./exchange.ts";
import { badRequest, type Refusal, refuse } from "./refusal.ts";

export type Head = RequestHead & { kind: "head" };

type Sent = Pick<Exchange, "multiplexed" | "method" | "target" | "headers" | "upgrade"> & { body?: unknown };

const ABSOLUTE = /^(https?):\/\/([^/?#]*)(.*)$/is;

function disagreement(exchange: Sent, origin: Origin): Refusal {
  const message = `This request names another host than ${formatEndpoint(origin)}, which it was sent to. Open a connection of its own for each host.`;
  // 421 tells an HTTP/2 client that reused a connection for another host to open a new one.
  return refuse("destination_blocked", "host_mismatch", message, exchange.multiplexed ? 421 : undefined);
}

/** Works out where a request is going, from its tunnel or its URL, and checks that it names no other place. */
export function readHead(exchange: Sent, tunnel?: Origin): Head | Refusal {
  const { method, headers: sent } = exchange;
  if (!/^[A-Z][A-Z_-]{0,31}$/.test(method) || method === "CONNECT") {
    return badRequest("bad_method", "its method cannot be used here");
  }
  const url = exchange.target[0] === "/" ? null : ABSOLUTE.exec(exchange.target);
  const target = url?.[3]?.replace(/^(?!\/)/, "/") ?? exchange.target;
  if (!/^\/[!-~\x80-\xff]*$/.test(target) && !(target === "*" && method === "OPTIONS")) {
    return badRequest("bad_target", "its target is neither a path nor an http or https URL");
  }

  let origin = tunnel;
  if (url) {
    const [, scheme = "", authority = ""] = url;
    const named = scheme.toLowerCase() === "https" ? "https" : "http";
    const endpoint = parseAuthority(authority, DEFAULT_PORTS[named]);
    if (!endpoint) return badRequest("bad_host", "its URL has no valid host and port, or has a user name");
    origin = { scheme: named, ...endpoint };
    if (tunnel && (tunnel.scheme !== named || formatEndpoint(tunnel) !== formatEndpoint(endpoint))) {
      return disagreement(exchange, tunnel);
    }
  }
  if (!origin) return badRequest("not_proxied", "it was sent to the gate as if to an origin, and the gate is a proxy");

  const { 0: host, 1: second } = valuesOf(sent, "host");
  const claimed =
    host === undefined || (host === origin.host && !host.includes(":")) ? origin : parseAuthority(host, origin.port);
  if (!claimed || second !== undefined) return badRequest("bad_host", "it needs exactly one valid Host");
  if (claimed.host !== origin.host || claimed.port !== origin.port) return disagreement(exchange, origin);
  // Some origins read such a length as octal.
  if (/^0\d/.test(valuesOf(sent, "content-length")[0] ?? "")) {
    return badRequest("bad_framing", "its Content-Length has a leading zero");
  }

  const kept = without(endToEnd(sent), SESSION_HEADER);
  const headers: Header[] = host === undefined ? [["Host", formatEndpoint(origin)], ...kept] : kept;
  return {
    kind: "head",
    origin,
    method,
    target,
    headers,
    hasBody: exchange.body !== undefined,
    upgrade: exchange.upgrade,
  };
}
