import { lookup } from "node:dns/promises";
import { LRUCache } from "lru-cache";
import { canonicalAddress } from "./host.ts";
import type { Parent } from "./parent.ts";
import { replacesSystem, stubResolver } from "./stub-resolver.ts";

/** Every address of a name, in canonical form. `sandboxUid` says whose look-up it is, and `patienceMs` cuts it short. */
export type Resolve = (name: string, sandboxUid?: string, patienceMs?: number) => Promise<string[]>;

/** @limit dns :: How long an answer is kept :: {REMEMBER_MS} :: The name is looked up again */
const REMEMBER_MS = 5000;
/**
 * Behind a parent: how long the gate's own DNS gets, and how soon it is asked again about a name that it has failed on.
 * @limit dns :: A look-up behind a parent proxy :: {PATIENCE_MS} :: The name is [left to the
 * parent](../guides/parent-proxy.md#internal-addresses), and looked up again after {RETRY_MS}
 */
const PATIENCE_MS = 2000;
const RETRY_MS = 30_000;

/**
 * getaddrinfo runs in two of libuv's threads, so two slow names hold up every other. It is used only where the system
 * has sources besides the hosts file and DNS, as a laptop with mDNS or a VPN has, and never in a container.
 */
export function systemLookUp(): Resolve {
  if (replacesSystem()) return stubResolver();
  return (name, _sandboxUid, patienceMs) =>
    new Promise((resolve, reject) => {
      const late = (): void => reject(Object.assign(new Error(`${name} does not resolve`), { code: "EAI_AGAIN" }));
      const timer = patienceMs === undefined ? undefined : setTimeout(late, patienceMs);
      lookup(name, { all: true })
        .then((found) => resolve(found.map(({ address }) => canonicalAddress(address))), reject)
        .finally(() => clearTimeout(timer));
    });
}

/**
 * Where only the parent may be able to resolve a name, a failure is an answer with no address, and only the first
 * request waits for it. A name that has had addresses keeps them, or an outage would hand an internal one to the parent.
 */
export function behindParent(lookUp: Resolve, parent: Parent | undefined, now = Date.now): Resolve {
  if (!parent) return lookUp;
  const last = new LRUCache<string, { addresses: string[]; failedAt?: number }>({ max: 50_000 });
  async function attempt(name: string, sandboxUid?: string): Promise<string[]> {
    try {
      const addresses = await lookUp(name, sandboxUid, PATIENCE_MS);
      last.set(name, { addresses });
      return addresses;
    } catch (error) {
      // A sandbox that has used up its quota has learnt nothing about the name.
      if (!/^E[A-Z_]+$/.test((error as NodeJS.ErrnoException).code ?? "")) throw error;
      const addresses = last.get(name)?.addresses ?? [];
      last.set(name, { addresses, failedAt: now() });
      return addresses;
    }
  }
  return async (name, sandboxUid) => {
    if (!parent.mayResolve(name)) return lookUp(name, sandboxUid);
    const known = last.get(name);
    if (known?.failedAt === undefined) return attempt(name, sandboxUid);
    if (now() - known.failedAt >= RETRY_MS) {
      known.failedAt = now();
      attempt(name, sandboxUid).catch(() => {});
    }
    return known.addresses;
  };
}

/** Remembers answers for a moment, and lets callers share a look-up that is in progress. */
export function remembering(lookUp: Resolve): Resolve & { known(name: string): string[] | undefined } {
  const answers = new LRUCache<string, { answer: Promise<string[]>; known?: string[] }>({
    max: 10_000,
    ttl: REMEMBER_MS,
    // The cache starts a timer each time that it looks at the clock.
    ttlResolution: 100,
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
export const systemResolver = (parent?: Parent): Resolve => remembering(behindParent(systemLookUp(), parent));
