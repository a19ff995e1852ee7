// Looks a name up as the C library does, in the hosts file and then under each search domain, but holds no thread
// while it waits. Node's asynchronous resolver knows neither of the two.
import { Resolver } from "node:dns/promises";
import { readFileSync, statSync } from "node:fs";
import { isIP } from "node:net";
import { canonicalAddress } from "./host.ts";

const DEADLINE_MS = 10_000;
/** RFC 8305 waits 50 ms for the other family. An answer here lasts seconds, so it gets longer. */
const OTHER_FAMILY_MS = 500;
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

/** Gives the addresses of both families, or else the errors' codes. Some servers never answer for IPv6. */
async function ask(resolver: Resolver, name: string): Promise<{ addresses: string[]; codes: string[] }> {
  const codes: string[] = [];
  let impatience: NodeJS.Timeout | undefined;
  const found = (addresses: string[]): string[] => {
    if (addresses.length > 0) impatience ??= setTimeout(() => resolver.cancel(), OTHER_FAMILY_MS);
    return addresses.map(canonicalAddress);
  };
  const failed = ({ code = "" }: NodeJS.ErrnoException): string[] => {
    codes.push(code);
    return [];
  };
  const families = [resolver.resolve4(name), resolver.resolve6(name)];
  const addresses = (await Promise.all(families.map((family) => family.then(found, failed)))).flat();
  clearTimeout(impatience);
  return { addresses, codes };
}

/** It fails with getaddrinfo's codes: ENOTFOUND, or EAI_AGAIN if a retry might help. */
export function stubResolver(options: StubOptions = {}): (name: string) => Promise<string[]> {
  const { hostsFile = "/etc/hosts", resolvConf = "/etc/resolv.conf", servers, deadlineMs = DEADLINE_MS } = options;
  const hosts = following(hostsFile, parseHosts);
  const search = following(resolvConf, parseSearch);
  return async (name) => {
    const listed = hosts().get(name);
    if (listed) return listed;
    // One of its own, so that this name can be given up alone, and its timeouts discredit no server for the others.
    const resolver = new Resolver({ timeout: 2000, tries: 3 });
    if (servers) resolver.setServers(servers);
    const deadline = setTimeout(() => resolver.cancel(), deadlineMs);
    let code = "ENOTFOUND";
    try {
      for (const full of search()(name)) {
        const { addresses, codes } = await ask(resolver, full);
        if (addresses.length > 0) return addresses;
        const silent = codes.some((any) => !NOT_THERE.includes(any));
        if (silent || codes.includes("ESERVFAIL")) code = "EAI_AGAIN";
        if (silent) break;
      }
    } finally {
      clearTimeout(deadline);
    }
    throw Object.assign(new Error(`${name} does not resolve (${code})`), { code });
  };
}
