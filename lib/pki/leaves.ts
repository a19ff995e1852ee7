import { createSecureContext, type SecureContext } from "node:tls";
import { LRUCache } from "lru-cache";
import { type Authority, issueLeaf } from "./authority.ts";

const MAX_HOSTS = 1024;

interface Entry {
  context: Promise<SecureContext>;
  renewAt: number;
}

/** The certificates that the gate shows to sandboxes. Their keys never leave memory. */
export class Leaves {
  readonly #authority: Authority;
  readonly #now: () => Date;
  readonly #entries = new LRUCache<string, Entry>({ max: MAX_HOSTS });

  constructor(authority: Authority, options: { now?: () => Date } = {}) {
    this.#authority = authority;
    this.#now = options.now ?? (() => new Date());
  }

  /** `host` is the CONNECT target: a name, or an address without brackets. */
  contextFor(host: string): Promise<SecureContext> {
    const now = this.#now();
    const cached = this.#entries.get(host);
    if (cached && now.getTime() < cached.renewAt) return cached.context;

    const entry: Entry = {
      // Callers who arrive during the mint share it.
      renewAt: Number.POSITIVE_INFINITY,
      context: issueLeaf(this.#authority, [host], now).then(({ cert, key, notAfter }) => {
        entry.renewAt = (now.getTime() + notAfter.getTime()) / 2;
        return createSecureContext({ cert, key });
      }),
    };
    entry.context.catch(() => this.#entries.delete(host));
    this.#entries.set(host, entry);
    return entry.context;
  }
}
