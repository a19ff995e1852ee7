import { type Endpoint, formatEndpoint } from "../endpoint.ts";
import { type Header, membersOf, valuesOf } from "./headers.ts";

export interface Origin extends Endpoint {
  scheme: "http" | "https";
}

export const DEFAULT_PORTS = { http: 80, https: 443 } as const;

/** A request up to its body, in any version of HTTP. */
export interface RequestHead {
  origin: Origin;
  method: string;
  /** The path and query, byte for byte. */
  target: string;
  /** The end-to-end headers, with Host. */
  headers: Header[];
  hasBody: boolean;
  /** Whether the request opens a WebSocket, or is a message on one. */
  upgrade: boolean;
}

/** A message on a WebSocket is judged as a POST with its handshake's target and headers. A handshake has no body. */
export const isMessage = ({ upgrade, hasBody }: RequestHead): boolean => upgrade && hasBody;

export function formatOrigin(origin: Origin): string {
  const authority = formatEndpoint(origin);
  return `${origin.scheme}://${origin.port === DEFAULT_PORTS[origin.scheme] ? authority.replace(/:\d+$/, "") : authority}`;
}

export function splitTarget(target: string): { path: string; query?: string } {
  const mark = target.indexOf("?");
  return mark < 0 ? { path: target } : { path: target.slice(0, mark), query: target.slice(mark + 1) };
}

export function expectsContinue({ headers }: { headers: Header[] }): boolean {
  return membersOf(headers, "expect").includes("100-continue");
}

const MEDIA_TYPE = /^(application\/(?:[\w.+-]+\+)?json|application\/x-www-form-urlencoded)\s*(;.*)?$/;

/** How a body says that it is written. Undefined for any other type or character set, and for two types. */
export function bodyFormat(headers: Header[]): "json" | "form" | undefined {
  const types = valuesOf(headers, "content-type");
  if (types.length === 1 && types[0] === "application/json") return "json";
  const [, type, parameters = ""] = MEDIA_TYPE.exec(types[0]?.toLowerCase() ?? "") ?? [];
  const foreign = /charset|,/.test(parameters.replace(/charset=("?)(utf-?8|us-ascii)\1(?=\s*(;|$))/g, ""));
  if (types.length !== 1 || type === undefined || foreign) return undefined;
  return type.endsWith("json") ? "json" : "form";
}

/** Any other protocol, such as h2c, could carry requests past the gate. A server may ignore an offer to upgrade. */
export function isUpgrade(method: string, headers: Header[], hasBody: boolean): boolean {
  return (
    method === "GET" &&
    !hasBody &&
    membersOf(headers, "upgrade").join() === "websocket" &&
    membersOf(headers, "connection").includes("upgrade")
  );
}
