// What an origin hands out for one transfer reaches the sandbox with a stamp at its end: a keyed hash of the value,
// its holder and where it is good. So any replica can tell it from a stranger's token, and none has to remember it.
import { isSameSecret } from "../../lib/digest.ts";
import { formDecode } from "../../lib/fields/form.ts";
import type { Header } from "../../lib/http/headers.ts";
import { formatOrigin, type RequestHead, splitTarget } from "../../lib/http/request.ts";

const MARK = "-tidegate-";
const STAMP_LENGTH = 22;
/**
 * Each costs a few hashes. Any more in one request do not hold.
 * @limit requests :: Stamps in a request :: {MAX_STAMPS} :: The others do not hold
 */
const MAX_STAMPS = 128;
const STAMPED = new RegExp(`${MARK}[\\w-]{${STAMP_LENGTH}}$`);

/** The parameter that marks a registry's token endpoint. Its value is the registry's origin. */
export const REALM = "tidegate-realm";

/** What a stamp is good for. */
export type Use =
  | [kind: "token", origin: string]
  | [kind: "cookie", host: string, name: string]
  | [kind: "header" | "link" | "download" | "realm", url: string];

/** Hashes under the gate's key, together with the holder. */
export type Digest = (use: Use, value: string) => string;

export const stamp = (digest: Digest, use: Use, value: string): string =>
  MARK + digest(use, value).slice(0, STAMP_LENGTH);

export const hasStamp = ({ target, headers }: RequestHead): boolean =>
  target.includes(MARK) || headers.some((header) => header[1].includes(MARK));

/** A client puts its own scheme in front of a token. */
export const withoutScheme = (value: string): string => value.replace(/^(?:bearer|token) /i, "");

/** A cookie's name, and its value between any quotes. */
export function readCookie(pair: string): [name: string, quote: string, value: string] {
  const [name = "", text = ""] = pair.split(/=(.*)/s).map((part) => part.trim());
  return /^".*"$/s.test(text) ? [name, '"', text.slice(1, -1)] : [name, "", text];
}

/** A request without its good stamps, and what they were on. */
export interface Redeemed {
  request: RequestHead;
  headers: Header[];
  /** As in "name=value". */
  cookies: string[];
  parameters: string[];
  /** Set if the URL itself was handed out. */
  link?: { inPath: boolean };
  /** The registry that this request fetches a token for. */
  registry?: string;
}

export const unstamped = (request: RequestHead): Redeemed => ({
  request,
  headers: [],
  cookies: [],
  parameters: [],
});

/** A stamp that does not hold stays on its value, which is then the sandbox's own. */
export function redeem(request: RequestHead, digest: Digest): Redeemed {
  const found = unstamped(request);
  let tried = 0;
  function open(text: string, uses: Use[], read = (value: string): string => value): string | undefined {
    const at = text.search(STAMPED);
    if (at < 0 || ++tried > MAX_STAMPS) return undefined;
    const value = text.slice(0, at);
    return uses.some((use) => isSameSecret(text.slice(at), stamp(digest, use, read(value)))) ? value : undefined;
  }
  const origin = formatOrigin(request.origin);
  const token: Use = ["token", origin];
  const { path: sentPath, query } = splitTarget(request.target);
  const reads = (request.method === "GET" || request.method === "HEAD") && !request.hasBody;
  const kinds = reads ? (["link", "download"] as const) : (["link"] as const);
  const links = (url: string): Use[] => kinds.map((kind) => [kind, url]);
  const opened = open(sentPath, links(origin));
  const path = opened ?? sentPath;
  const url = origin + path;
  if (opened !== undefined) found.link = { inPath: true };

  const fields = query?.split("&").flatMap((field) => {
    const [name = "", text = ""] = field.split(/=(.*)/s);
    const linked = name === REALM ? undefined : open(text, links(url), formDecode);
    const value = linked ?? open(text, [name === REALM ? ["realm", url] : token], formDecode);
    if (value === undefined) return field;
    if (linked !== undefined) found.link ??= { inPath: false };
    if (name === REALM) found.registry = formDecode(value);
    else found.parameters.push(formDecode(value));
    return name === REALM ? [] : `${name}=${value}`;
  });

  function openCookie(pair: string): string {
    const [name, quote, text] = readCookie(pair);
    const value = open(text, [["cookie", request.origin.host, name]]);
    if (value === undefined) return pair.trim();
    found.cookies.push(`${name}=${quote}${value}${quote}`);
    return `${name}=${quote}${value}${quote}`;
  }
  const headers = request.headers.map((header): Header => {
    const [name, text] = header;
    if (!text.includes(MARK)) return header;
    if (/^cookie$/i.test(name)) return [name, text.split(";").map(openCookie).join("; ")];
    const value = open(text, [["header", url], token], withoutScheme);
    // A page's script copies a cookie into a header, against forged requests.
    if (value === undefined) return /[cx]srf/i.test(name) ? [name, text.replace(STAMPED, "")] : header;
    const handedOut: Header = [name, value];
    found.headers.push(handedOut);
    return handedOut;
  });
  found.request = { ...request, headers, target: fields?.length ? `${path}?${fields.join("&")}` : path };
  return found;
}
