import { SELF_HOST } from "../../../crds/names.ts";
import { canonicalPattern } from "../../destination/host.ts";
import { DEFAULT_PORTS, formatOrigin } from "../../http/request.ts";
import type { UrlPattern } from "../model/config.ts";
import { pathReadings, segmentsOf, spellWritten } from "./path-readings.ts";
import type { PathRoute } from "./route.ts";

/** The requests of git's smart HTTP protocol and of Git LFS. */
export const GIT_PATH = /\/(info\/refs|git-(upload|receive)-pack)$|\/info\/lfs\//;
const NEARLY_GIT_PATH = /\/\s*(info\s*\/\s*(refs|lfs)|git-(upload|receive)-pack)\s*($|[/.])/i;

/** Returns what is wrong instead, if the text is no URL. The message never quotes a URL that might hold a password. */
export function parseUrl(text: string): UrlPattern | string {
  const [, written, authority = "", rest = ""] = /^(https?):\/\/([^/?#]*)(.*)$/is.exec(text.trim()) ?? [];
  if (!written) return "a URL starts with https:// or http://";
  if (authority.includes("@")) return "a URL holds no user name or password; put them in a Secret and use auth.basic";
  if (authority.includes("*")) return "the host is literal; list each host as a URL of its own, and put * after a /";
  if (/[?#]/.test(rest)) return "a URL holds no query or fragment; put a key in a Secret and use auth.query";
  if (/[{}]/.test(text)) return "a URL holds no {…}; write it out, and end it in * to match the rest of a path";
  const scheme = written.toLowerCase() === "https" ? "https" : "http";
  const [, name = "", digits] = /^(\[.*\]|[^:]*)(?::(\d+))?$/.exec(authority) ?? [];
  const host = canonicalPattern(name);
  const port = digits === undefined ? DEFAULT_PORTS[scheme] : Number(digits);
  if (host === undefined) return "the host is neither a name nor an address";
  if (host === SELF_HOST) return `${SELF_HOST} is the gate's own host; name the service's`;
  if (port < 1 || port > 65535) return "the port must be between 1 and 65535";
  const prefix = rest.endsWith("*");
  const path = spellWritten(prefix ? rest.slice(0, -1) : rest);
  if (path.includes("*")) return "only one * is allowed, at the end, where it matches the rest of a path";
  if (pathReadings([path])?.length !== 1) return "the path holds //, a dot segment, ; or an escape; write it plainly";
  return { scheme, host, port, path, prefix };
}

export function formatUrl(url: UrlPattern): string {
  return `${formatOrigin(url)}${Buffer.from(url.path, "latin1")}${url.prefix ? "*" : ""}`;
}

export function covers({ path, prefix, git }: UrlPattern, reading: string): boolean {
  if (git && !GIT_PATH.test(reading)) return false;
  return prefix ? reading.startsWith(path) : reading === path;
}

/** Whether every request under `inner` is under `outer`. */
export function includes(outer: UrlPattern, inner: UrlPattern): boolean {
  if (formatOrigin(outer) !== formatOrigin(inner) || (outer.git && !inner.git)) return false;
  return outer.prefix ? inner.path.startsWith(outer.path) : !inner.prefix && inner.path === outer.path;
}

/** As an origin that ignores case and a last slash would see it. */
export function coversLeniently({ path, prefix, git }: UrlPattern, reading: string): boolean {
  if (git && !NEARLY_GIT_PATH.test(reading)) return false;
  if (prefix && reading.startsWith(path)) return true;
  const slashed = (text: string): string => (text.endsWith("/") ? text : `${text}/`).toLowerCase();
  return prefix ? slashed(reading).startsWith(path.toLowerCase()) : slashed(reading) === slashed(path);
}

/** Whether some path matches both the route and the URL. */
export function overlaps({ segments, rest }: PathRoute, url: UrlPattern): boolean {
  const parts = segmentsOf(url.path);
  if (!rest && (url.prefix ? parts.length > segments.length : parts.length !== segments.length)) return false;
  return parts.every((part, index) => {
    const segment = segments[index];
    if (!segment) return true;
    const open = url.prefix && index === parts.length - 1;
    if (open && segment.prefix.startsWith(part)) return true;
    return segment.parameter === undefined ? part === segment.prefix : part.startsWith(segment.prefix);
  });
}

/** The longest URL owns a request, and an exact one comes before the same path with a *. */
export function lengthOf({ path, prefix }: UrlPattern): number {
  return path.length * 2 + (prefix ? 0 : 3);
}

/** Takes a registry's URL as its clients are given it. Returns what is wrong instead, if it is none. */
export function parseRegistry(text: string): UrlPattern | string {
  // A Python index keeps its files beside /simple.
  return parseUrl(`${text.replace(/\/?\*?$/, "").replace(/\/\+?simple$/, "")}/*`);
}
