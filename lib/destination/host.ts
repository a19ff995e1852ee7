import { isIP, isIPv6 } from "node:net";
import ipaddr from "ipaddr.js";
import type { Endpoint } from "../endpoint.ts";

const NAME = /^[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*$/;
// A name that ends in a number is an IPv4 literal to resolvers: 2130706433, 0x7f.1, 0177.0.0.1.
const ENDS_IN_NUMBER = /(^|\.)(\d+|0x[0-9a-f]*)$/;
const AUTHORITY = /^(?:\[([0-9A-Fa-f.]*:[0-9A-Fa-f:.]*)\]|([A-Za-z0-9._-]+))(?::(\d{1,5}))?$/;

/** One spelling for each address. IPv4 mapped into IPv6 is IPv4. */
export function canonicalAddress(address: string): string {
  // ipaddr.js would read the deprecated ::a.b.c.d as mapped, so URL spells the address in hexadecimal first.
  return isIPv6(address)
    ? ipaddr.process(new URL(`http://[${address.replace(/%.*/, "")}]`).hostname.slice(1, -1)).toString()
    : address;
}

/** One spelling for each host: lower case, no final dot, literals in their usual form. Undefined if it is no host. */
export function canonicalHost(text: string): string | undefined {
  if (text.includes(":") && isIPv6(text)) return text.includes("%") ? undefined : canonicalAddress(text);
  if (text.length > 254 || /[^!-~]/.test(text)) return undefined;
  const name = text.toLowerCase().replace(/\.$/, "");
  if (!NAME.test(name)) return undefined;
  if (!ENDS_IN_NUMBER.test(name)) return name;
  return URL.parse(`http://${name}`)?.hostname;
}

/** Reads HOST[:PORT], as in a CONNECT target or a Host header. */
export function parseAuthority(text: string, defaultPort?: number): Endpoint | undefined {
  const [, literal, name, digits] = AUTHORITY.exec(text) ?? [];
  const host = canonicalHost(literal ?? name ?? "");
  const port = digits === undefined ? defaultPort : Number(digits);
  return host !== undefined && port !== undefined && port >= 1 && port <= 65535 ? { host, port } : undefined;
}

/** Matches a canonical host against an exact host, *.suffix or *. */
export function hostMatches(pattern: string, host: string): boolean {
  if (pattern === "*") return true;
  return pattern.startsWith("*.") ? host.endsWith(pattern.slice(1)) && !isIP(host) : pattern === host;
}

/** Orders the patterns that match one host: an exact host first, then the longer suffix. */
export function specificity(pattern: string): number {
  return pattern.startsWith("*") ? pattern.length : Number.MAX_SAFE_INTEGER;
}

/** A host, *.suffix or * as a person writes it, in canonical form. Undefined if it is none of them. */
export function canonicalPattern(text: string): string | undefined {
  if (text === "*") return text;
  const wildcard = text.startsWith("*.") ? "*." : "";
  const written = text.slice(wildcard.length).replace(/^\[(.*:.*)\]$/, "$1");
  const international = /^[\p{L}\p{M}\p{N}._-]+$/u.test(written) && URL.canParse(`http://${written}`);
  const host = canonicalHost(international ? new URL(`http://${written}`).hostname : written);
  return host === undefined || (wildcard && isIP(host)) ? undefined : wildcard + host;
}
