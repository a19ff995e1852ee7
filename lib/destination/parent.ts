// Which connections go through a parent proxy, and how it is told where to.
import { isIP } from "node:net";
import { unescape as unescaped } from "node:querystring";
import { type Endpoint, unbracket } from "../endpoint.ts";
import { inRanges, isCidr } from "./cidr.ts";
import { canonicalAddress, canonicalHost, parseAuthority } from "./host.ts";

export interface ParentProxy extends Endpoint {
  tls: boolean;
  /** USER:PASSWORD */
  login?: string;
}

/** An entry of NO_PROXY. A domain covers its subdomains, and one that is absent covers all. */
export interface Direct {
  domain?: string;
  port?: number;
  range?: string;
}

export interface ParentOptions {
  /** For plain HTTP, and for everything else. */
  http?: ParentProxy;
  https?: ParentProxy;
  direct?: Direct[];
  /** The parent refuses internal addresses itself, so it may look any name up. */
  guarded?: boolean;
  /** PEM certificates that are trusted for the parent alone. */
  ca?: string[];
}

export interface Parent extends ParentOptions {
  /** Whether the parent may know a name that the gate's own DNS does not. */
  mayResolve(name: string): boolean;
  /** The proxy for a destination whose addresses are all global, or not known. */
  proxyFor(destination: Endpoint, plain: boolean, addresses: string[]): ParentProxy | undefined;
  /** Why the last tunnel failed, if the fault was not the destination's. */
  trouble?: string;
}

/** A connection through the parent. */
export interface Via {
  proxy: ParentProxy;
  host: string;
  /** Whether the parent may be given `host` even if no certificate will prove who has answered. */
  trusted: boolean;
}

/** A single label, a cluster's name, or a domain that the public DNS does not have. Some public names hold `.svc.`. */
const INTERNAL_NAME =
  /^[^.]+$|\.svc\.cluster\.[^.]+$|\.(svc|localhost|localdomain|local|internal|intranet|private|corp|home|lan|arpa)$/;

const isInternalName = (host: string): boolean => !isIP(host) && INTERNAL_NAME.test(host);

/** As in curl, the scheme may be left out. Undefined if it is no URL of an HTTP proxy. */
export function parseProxyUrl(text: string): ParentProxy | undefined {
  const url = URL.parse(text.includes("://") ? text : `http://${text}`);
  if (!url || !/^https?:$/.test(url.protocol) || url.pathname + url.search + url.hash !== "/") return undefined;
  const tls = url.protocol === "https:";
  const endpoint = parseAuthority(url.host, tls ? 443 : 80);
  const login = url.username || url.password ? `${unescaped(url.username)}:${unescaped(url.password)}` : undefined;
  return endpoint && { ...endpoint, tls, login };
}

export function parseDirect(text: string): Direct | undefined {
  if (text === "*") return {};
  if (isCidr(text)) return { range: text };
  if (isIP(text)) return { range: canonicalAddress(text) };
  const name = text.replace(/^\*?\./, "");
  const { host = canonicalHost(unbracket(name)), port } = parseAuthority(name) ?? {};
  if (host === undefined) return undefined;
  return isIP(host) ? { range: host, port } : { domain: host, port };
}

/** Says whether an entry covers a destination. */
export function anyDirect(direct: Direct[]): (host: string, port: number | undefined, addresses: string[]) => boolean {
  const entries = direct.map(({ domain, port, range }) => {
    const [suffix, holds] = [`.${domain}`, range === undefined ? undefined : inRanges([range])];
    return (host: string, at: number | undefined, addresses: string[]): boolean => {
      if (port !== undefined && port !== at) return false;
      if (holds) return addresses.length > 0 && addresses.every(holds);
      return domain === undefined || host === domain || host.endsWith(suffix);
    };
  });
  return (host, port, addresses) => entries.some((covers) => covers(host, port, addresses));
}

export function createParent(options: ParentOptions): Parent {
  const isDirect = anyDirect(options.direct ?? []);
  const takes = (host: string, port?: number, addresses: string[] = []): boolean =>
    !isInternalName(host) && !isDirect(host, port, addresses);
  return {
    ...options,
    mayResolve: (name) => takes(name),
    proxyFor: ({ host, port }, plain, addresses) =>
      takes(host, port, addresses) ? options[plain ? "http" : "https"] : undefined,
  };
}
