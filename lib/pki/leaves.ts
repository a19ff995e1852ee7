import { constants } from "node:crypto";
import { createSecureContext, type SecureContext } from "node:tls";
import { type Authority, issueLeaf } from "./authority.ts";

/** @limit shared :: Certificates that a replica keeps :: {MAX_HOSTS} :: The sandbox that has most loses its oldest */
const MAX_HOSTS = 1024;

/** The sandbox that wants a leaf. */
export interface Minter {
  sandboxUid: string;
  namespace: string;
  /** Runs the work in its turn, or throws if the sandbox has had too many. */
  mint<T>(work: () => Promise<T>): Promise<T>;
}

const ANYONE: Minter = { sandboxUid: "", namespace: "", mint: (work) => work() };

interface Entry extends Omit<Minter, "mint"> {
  host: string;
  context: Promise<SecureContext>;
  renewAt: number;
}

function largestGroup(entries: Entry[], by: "namespace" | "sandboxUid"): Entry[] {
  const groups = new Map<string, Entry[]>();
  for (const entry of entries) if (!groups.get(entry[by])?.push(entry)) groups.set(entry[by], [entry]);
  return [...groups.values()].reduce((largest, group) => (group.length > largest.length ? group : largest));
}

/** The certificates that the gate shows to sandboxes. Their keys never leave memory. */
export class Leaves {
  readonly authority: Authority;
  readonly #now: () => Date;
  readonly #capacity: number;
  /** The least recently used comes first. */
  readonly #entries = new Map<string, Entry>();

  constructor(authority: Authority, options: { now?: () => Date; capacity?: number } = {}) {
    this.authority = authority;
    this.#now = options.now ?? (() => new Date());
    this.#capacity = options.capacity ?? MAX_HOSTS;
  }

  /** `host` is the CONNECT target: a name, or an address without brackets. */
  contextFor(host: string, { mint, sandboxUid, namespace }: Minter = ANYONE): Promise<SecureContext> {
    const now = this.#now();
    const cached = this.#entries.get(host);
    this.#entries.delete(host);
    if (cached && now.getTime() < cached.renewAt) {
      this.#entries.set(host, cached);
      return cached.context;
    }

    const entry: Entry = {
      host,
      sandboxUid,
      namespace,
      // Callers who arrive during the mint share it.
      renewAt: Number.POSITIVE_INFINITY,
      context: mint(() => issueLeaf(this.authority, [host], now)).then(({ cert, key, notAfter }) => {
        entry.renewAt = (now.getTime() + notAfter.getTime()) / 2;
        // Two tickets for each handshake cost more than a resumed one would save, which is one P-256 signature.
        return createSecureContext({ cert, key, secureOptions: constants.SSL_OP_NO_TICKET });
      }),
    };
    entry.context.catch(() => this.#entries.delete(host));
    if (this.#entries.size >= this.#capacity) this.#evict();
    this.#entries.set(host, entry);
    return entry.context;
  }

  /** Whoever has filled most of the cache makes the room, so that a sandbox can flush only its own leaves. */
  #evict(): void {
    const [oldest] = largestGroup(largestGroup([...this.#entries.values()], "namespace"), "sandboxUid");
    if (oldest) this.#entries.delete(oldest.host);
  }
}
