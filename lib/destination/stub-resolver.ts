// Looks a name up as the C library does, in the hosts file and then under each search domain, but holds no thread
// while it waits. Node's asynchronous resolver knows neither of the two.
import { Resolver } from "node:dns/promises";
import { readFileSync, statSync } from "node:fs";
import { isIP } from "node:net";
import { canonicalAddress } from "./host.ts";

/**
 * @limit dns :: A look-up :: {DEADLINE_MS} :: 502 `dns`
 * @limit dns :: In a container the gate reads `/etc/hosts` and `/etc/resolv.conf` and asks DNS itself, so a slow name
 * delays no other. On macOS, and where `/etc/nsswitch.conf` names more than `files dns`, it calls the system's
 * resolver, so that a VPN's names work. There, two slow names delay the rest.
 */
const DEADLINE_MS = 10_000;
/** RFC 8305 waits 50 ms for IPv6. An answer here lasts seconds, so it gets longer. */
const IPV6_MS = 500;
/** After these, the C library goes on to the next search domain. */
const NOT_THERE = ["ENOTFOUND", "ENODATA", "EBADNAME", "ESERVFAIL"];

export interface StubOptions {
  hostsFile?: string;
  resolvConf?: string;
  /** In place of those in /etc/resolv.conf, which cannot name a port. */
  servers?: string[];
  deadlineMs?: number;
}

/** Reads a file as the words of each line, and again whenever it has changed. A missing file is empty. */
function following<T>(path: string, parse: (lines: string[][]) => T): () => T {
  let known: { version: string; value: T } | undefined;
  return () => {
    const stat = statSync(path, { throwIfNoEntry: false });
    const version = `${stat?.ino} ${stat?.mtimeMs} ${stat?.size}`;
    if (known?.version !== version) {
      const lines = stat ? readFileSync(path, "utf8").split("\n") : [];
      known = { version, value: parse(lines.map((line) => line.split(/[#;]/)[0]?.match(/\S+/g) ?? [])) };
    }
    return known.value;
  };
}

function parseHosts(lines: string[][]): Map<string, string[]> {
  const hosts = new Map<string, string[]>();
  for (const [address = "", ...names] of lines) {
    if (!isIP(address) || address.includes("%")) continue;
    for (const name of names.map((any) => any.toLowerCase().replace(/\.$/, "")))
      hosts.set(name, [...new Set([...(hosts.get(name) ?? []), canonicalAddress(address)])]);
  }
  return hosts;
}

/** The full names to try for a name, in order: resolv.conf(5). */
function parseSearch(lines: string[][]): (name: string) => string[] {
  const [, ...domains] = lines.findLast(([keyword]) => keyword === "search" || keyword === "domain") ?? [];
  const options = lines.filter(([keyword]) => keyword === "options").flat();
  const ndots = Number(options.findLast((option) => /^ndots:\d+$/.test(option))?.slice("ndots:".length) ?? 1);
  return (name) => {
    const searched = domains.map((domain) => `${name}.${domain}`.replace(/\.+$/, ""));
    return [...new Set(name.split(".").length > ndots ? [name, ...searched] : [...searched, name])];
  };
}

/** Whether the hosts file and DNS are all that this system asks. */
export function replacesSystem(nsswitch = "/etc/nsswitch.conf"): boolean {
  if (process.platform !== "linux") return false;
  const sources = following(nsswitch, (lines) => lines.find(([database]) => database === "hosts:"))();
  return !sources || sources.join(" ") === "hosts: files dns";
}

/** Gives the addresses of both families, and the errors' codes. */
async function ask(resolver: Resolver, name: string, ms: number): Promise<{ addresses: string[]; codes: string[] }> {
  const timers = [setTimeout(() => resolver.cancel(), ms)];
  const codeOf = ({ code = "" }: NodeJS.ErrnoException): string => code;
  const asked = resolver.resolve6(name).catch(codeOf);
  const four = await resolver.resolve4(name).catch(codeOf);
  // Some servers never answer for IPv6. IPv4 is always waited for, since the guard may refuse IPv6 alone.
  const missing = four === "ENOTFOUND";
  if (missing || Array.isArray(four)) timers.push(setTimeout(() => resolver.cancel(), IPV6_MS));
  const answers = [four, await asked];
  timers.forEach(clearTimeout);
  return {
    addresses: answers.filter(Array.isArray).flat().map(canonicalAddress),
    codes: missing ? [four] : answers.filter((answer) => typeof answer === "string"),
  };
}

/** It fails with getaddrinfo's codes: ENOTFOUND, or EAI_AGAIN if a retry might help. */
export function stubResolver(
  options: StubOptions = {},
): (name: string, uid?: string, ms?: number) => Promise<string[]> {
  const { hostsFile = "/etc/hosts", resolvConf = "/etc/resolv.conf", servers, deadlineMs = DEADLINE_MS } = options;
  const hosts = following(hostsFile, parseHosts);
  const search = following(resolvConf, parseSearch);
  return async (name, _sandboxUid, patienceMs = deadlineMs) => {
    const listed = hosts().get(name);
    if (listed) return listed;
    // One of its own, so that this name can be given up alone, and its timeouts discredit no server for the others.
    const resolver = new Resolver({ timeout: 2000, tries: 3 });
    if (servers) resolver.setServers(servers);
    const deadline = performance.now() + Math.min(patienceMs, deadlineMs);
    let code = "ENOTFOUND";
    let searching = true;
    for (const full of search()(name)) {
      if (!searching && full !== name) continue;
      // After a search domain whose server is silent or refuses, the C library still tries the name as it stands.
      const ms = (deadline - performance.now()) / (full === name ? 1 : 2);
      const { addresses, codes } = await ask(resolver, full, Math.max(ms, 1));
      if (addresses.length > 0) return addresses;
      searching &&= codes.every((any) => NOT_THERE.includes(any));
      if (!searching || codes.includes("ESERVFAIL")) code = "EAI_AGAIN";
    }
    throw Object.assign(new Error(`${name} does not resolve (${code})`), { code });
  };
}
