// The refs that each sandbox has created by a push through this replica. One that is forgotten is only no longer its own.
import { LRUCache } from "lru-cache";

const MAX_REFS_EACH = 256;
const MAX_REFS = 100_000;

export class CreatedRefs {
  readonly #bySandbox = new LRUCache<string, ReadonlySet<string>>({
    maxSize: MAX_REFS,
    sizeCalculation: (keys) => keys.size,
  });

  of(sandboxUid: string): ReadonlySet<string> | undefined {
    return this.#bySandbox.get(sandboxUid);
  }

  /** Makes a new set, since a judgement holds for as long as its input is the same. */
  add(sandboxUid: string, key: string): void {
    this.#bySandbox.set(sandboxUid, new Set([...(this.of(sandboxUid) ?? []), key].slice(-MAX_REFS_EACH)));
  }
}
