// A secret that has been replaced is often still good, and an origin that has kept it can still show it.
import { LRUCache } from "lru-cache";
import { hasExpired, type Lifetime } from "../../lib/credentials/credential.ts";
import type { Secret } from "./scrubber.ts";

/** Counted from the last request for which a value was the current one. */
const KEPT_MS = 24 * 60 * 60_000;
/** The current one included. Each costs a search of every answer. */
const MAX_VERSIONS = 3;
/** A value that has not changed is noted no more often than this. */
export const NOTE_MS = 60_000;

/** The current secrets of one credential. */
export interface Source {
  /** Stays the same when they are replaced. Whoever has the key has its former secrets searched for. */
  key: string;
  secrets: Secret[];
  lifetime?: Lifetime;
}

interface Version extends Source {
  notedAt: number;
}

const isSame = ({ secrets: one }: Source, { secrets: other }: Source): boolean =>
  one.length === other.length && one.every(({ value }, index) => value === other[index]?.value);

const isKept = ({ notedAt, lifetime }: Version): boolean =>
  Date.now() - notedAt < KEPT_MS && !(lifetime && hasExpired(lifetime));

export class FormerSecrets {
  /** The newest first. */
  readonly #versions = new LRUCache<string, Version[]>({
    max: 50_000,
    ttl: KEPT_MS,
    ttlResolution: NOTE_MS,
    ttlAutopurge: true,
  });

  /** Goes up whenever `get` may have more to give. */
  revision = 0;

  get(source: Source): Secret[] {
    return this.#others(source).flatMap(({ secrets }) => secrets);
  }

  note(source: Source): void {
    if (source.secrets.length === 0) return;
    const notedAt = Date.now();
    const last = this.#versions.get(source.key)?.[0];
    if (!last || !isSame(last, source)) this.revision++;
    else if (notedAt - last.notedAt < NOTE_MS) return;
    this.#versions.set(source.key, [{ ...source, notedAt }, ...this.#others(source)].slice(0, MAX_VERSIONS));
  }

  #others(source: Source): Version[] {
    return this.#versions.get(source.key)?.filter((any) => !isSame(any, source) && isKept(any)) ?? [];
  }
}
