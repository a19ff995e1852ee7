import { lookup } from "node:dns/promises";
import { LRUCache } from "lru-cache";
import { canonicalAddress } from "./host.ts";
import { replacesSystem, stubResolver } from "./stub-resolver.ts";

/** Every address of a name, in canonical form. `sandboxUid` says whose look-up it is. */
export type Resolve = (name: string, sandboxUid?: string) => Promise<string[]>;

const REMEMBER_MS = 5000;

/**
 * getaddrinfo runs in two of libuv's threads, so two slow names hold up every other. It is used only where the system
 * has sources besides the hosts file and DNS, as a laptop with mDNS or a VPN has, and never in a container.
 */
export function systemLookUp(): Resolve {
  if (replacesSystem()) return stubResolver();
  return async (name) => (await lookup(name, { all: true })).map(({ address }) => canonicalAddress(address));
}

/** Remembers answers for a moment, and lets callers share a look-up that is in progress. */
export function remembering(lookUp: Resolve): Resolve {
  const answers = new LRUCache<string, Promise<string[]>>({ max: 10_000, ttl: REMEMBER_MS });
  return (name, sandboxUid) => {
    let answer = answers.get(name);
    if (!answer) {
      answer = lookUp(name, sandboxUid);
      answers.set(name, answer);
      answer.catch(() => answers.delete(name));
    }
    return answer;
  };
}

/** The system's resolver, which knows the hosts file and a cluster's search domains. */
export const systemResolver = (): Resolve => remembering(systemLookUp());
