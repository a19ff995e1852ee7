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
export function remembering(lookUp: Resolve): Resolve & { known(name: string): string[] | undefined } {
  const answers = new LRUCache<string, { answer: Promise<string[]>; known?: string[] }>({
    max: 10_000,
    ttl: REMEMBER_MS,
  });
  const resolve: Resolve = (name, sandboxUid) => {
    const remembered = answers.get(name);
    if (remembered) return remembered.answer;
    const entry = { answer: lookUp(name, sandboxUid) };
    answers.set(name, entry);
    entry.answer.then(
      (known) => Object.assign(entry, { known }),
      () => answers.delete(name),
    );
    return entry.answer;
  };
  return Object.assign(resolve, { known: (name: string) => answers.get(name)?.known });
}

/** The system's resolver, which knows the hosts file and a cluster's search domains. */
export const systemResolver = (): Resolve => remembering(systemLookUp());
