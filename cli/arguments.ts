// Parsers for commander's options, and options that several commands have.

import { isIP } from "node:net";
import { InvalidArgumentError, Option } from "commander";
import { isCidr } from "../lib/destination/cidr.ts";
import type { ConnectTo } from "../lib/destination/connect-to.ts";
import { canonicalHost } from "../lib/destination/host.ts";
import { type Endpoint, unbracket } from "../lib/endpoint.ts";
import { KEY_ALGORITHMS } from "../lib/pki/key-type.ts";
import { parseRegistry } from "../lib/policy/match/url-pattern.ts";
import type { UrlPattern } from "../lib/policy/model/config.ts";

const HOST = String.raw`(\[[^\]]*\]|[^:]*)`;

function parsePort(text: string): number {
  if (Number(text) > 65535) throw new InvalidArgumentError(`${text} is not a port; ports end at 65535.`);
  return Number(text);
}

/** HOST:PORT, where an empty host is loopback. */
export function parseEndpoint(text: string): Endpoint {
  const [, host, port] = new RegExp(`^${HOST}:(\\d+)$`).exec(text) ?? [];
  if (host === undefined || port === undefined)
    throw new InvalidArgumentError("Write HOST:PORT, such as 127.0.0.1:8080.");
  return { host: unbracket(host) || "127.0.0.1", port: parsePort(port) };
}

/** HOST:PORT:ADDRESS:PORT. As in curl, an empty part matches anything or changes nothing. */
export function parseConnectTo(text: string): ConnectTo {
  const parts = new RegExp(`^${HOST}:(\\d*):${HOST}:(\\d*)$`).exec(text);
  if (!parts)
    throw new InvalidArgumentError("Write HOST:PORT:ADDRESS:PORT, such as api.example.com:443:127.0.0.1:8443.");
  const [, host = "", port = "", toHost = "", toPort = ""] = parts;
  const name = (part: string): string => {
    const canonical = canonicalHost(isIP(unbracket(part)) ? unbracket(part) : part);
    if (canonical === undefined)
      throw new InvalidArgumentError(`${JSON.stringify(part)} is not a host name or address.`);
    return canonical;
  };
  return {
    host: host ? name(host) : undefined,
    port: port ? parsePort(port) : undefined,
    toHost: toHost ? name(toHost) : undefined,
    toPort: toPort ? parsePort(toPort) : undefined,
  };
}

/** Makes an option repeatable. */
export function repeated<T>(parse: (text: string) => T): (text: string, earlier?: T[]) => T[] {
  return (text, earlier = []) => [...earlier, parse(text)];
}

export function accepting(isValid: (text: string) => boolean, advice: string): (text: string) => string {
  return (text) => {
    if (!isValid(text)) throw new InvalidArgumentError(advice);
    return text;
  };
}

/** An unset shell variable must not pass for a value. */
export const someText = accepting((text) => text !== "", "It must not be empty.");

export const parseCidr = accepting(isCidr, "Write a range such as 203.0.113.0/24 or 2001:db8::/32.");

export function wholeNumber(pattern: RegExp, advice: string): (text: string) => number {
  const checked = accepting((text) => pattern.test(text), advice);
  return (text) => Number(checked(text));
}

export const parseCount = wholeNumber(/^[1-9]\d*$/, "Write a whole number above zero.");
const parseDays = wholeNumber(/^[1-9]\d{0,3}$/, "Write a whole number of days, from 1 to 9999.");

export const retentionOption = (): Option =>
  new Option("--retention-days <days>", "how long audit rows and decided approvals are kept (default: 30)").argParser(
    parseDays,
  );

export const keyTypeOption = (flag: string, description: string): Option =>
  new Option(`${flag} <type>`, description).choices(Object.keys(KEY_ALGORITHMS));

export function registryUrl(text: string): UrlPattern {
  const url = parseRegistry(text);
  if (typeof url === "string") throw new InvalidArgumentError(`Write a registry's URL: ${url}.`);
  return url;
}
