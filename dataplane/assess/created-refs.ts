// The refs that each sandbox has created by a push. One that is forgotten is only no longer its own.
import { LRUCache } from "lru-cache";
import type { CountStore, Mark } from "../../lib/leases/count.ts";
import type { Actor } from "../../lib/leases/histories.ts";
import type { Verdict } from "../../lib/policy/judge/verdict.ts";

const MAX_REFS_EACH = 256;
const MAX_REFS = 100_000;
/** Or for as long as the sandbox exists. */
const KEPT_MS = 24 * 60 * 60_000;
const ATTEMPTS = 5;

export const readsOwn = ({ target, wider }: Verdict): boolean =>
  [target, ...wider].some(({ policies }) =>
    policies.some(({ rules }) => rules.some(({ condition }) => condition?.git.includes("own"))),
  );

export class CreatedRefs {
  readonly #counts: CountStore;
  readonly #bySandbox = new LRUCache<string, { marks: Mark[]; keys: ReadonlySet<string> }>({
    maxSize: MAX_REFS,
    sizeCalculation: ({ keys }) => keys.size + 1,
  });

  constructor(counts: CountStore) {
    this.#counts = counts;
  }

  of(sandboxUid: string): ReadonlySet<string> | undefined {
    return this.#bySandbox.get(sandboxUid)?.keys;
  }

  add(sandboxUid: string, keys: string[]): void {
    this.#learn(
      sandboxUid,
      keys.map((name) => ({ name, at: Date.now(), note: "" })),
    );
  }

  /** Reads what other replicas have stored, and stores what this one adds. Without the database, memory must do. */
  async share({ sandbox, policySet }: Actor): Promise<void> {
    const id = { tenant: policySet.config.uid, key: `refs ${sandbox.lastingUid ?? sandbox.uid}`, sandbox: sandbox.id };
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      const reading = await this.#counts.read([id]).catch(() => undefined);
      const [stored] = reading?.counts ?? [];
      if (!reading || !stored) return;
      const names = new Set(stored.count.marks.map(({ name }) => name));
      const marks = this.#learn(sandbox.uid, stored.count.marks);
      if (marks.every(({ name }) => names.has(name))) return;
      const change = { ...stored, id, count: { ...stored.count, marks }, expires: reading.now + KEPT_MS };
      const [written] = await this.#counts.write([change]).catch(() => []);
      if (written !== false) return;
    }
  }

  /** Makes a new set, since a judgement holds for as long as its input is the same. */
  #learn(sandboxUid: string, more: Mark[]): Mark[] {
    const all = [...(this.#bySandbox.get(sandboxUid)?.marks ?? []), ...more].sort((one, other) => one.at - other.at);
    const marks = [...new Map(all.map((mark) => [mark.name, mark])).values()].slice(-MAX_REFS_EACH);
    this.#bySandbox.set(sandboxUid, { marks, keys: new Set(marks.map(({ name }) => name)) });
    return marks;
  }
}
