import type { CountId, CountStore } from "../../lib/leases/count.ts";
import { memoryCounts } from "../../lib/leases/memory-counts.ts";

/** Puts the answers of two stores back in the order of the questions. */
function merged<T>(ids: CountId[], own: T[], shared: T[]): T[] {
  return ids.map(({ sandbox }) => (sandbox === undefined ? shared : own).shift() as T);
}

/**
 * A run's sandbox ends with it, so its own counts stay in memory, and `shared` is touched only for a user's or a
 * namespace's. Both go by this machine's clock.
 */
export function runCounts(shared: CountStore): CountStore {
  const own = memoryCounts();
  const isOwn = ({ sandbox }: CountId): boolean => sandbox !== undefined;
  return {
    ...shared,
    async read(ids) {
      const others = ids.filter((id) => !isOwn(id));
      const stored = others.length > 0 ? (await shared.read(others)).counts : [];
      const reading = await own.read(ids.filter(isOwn));
      return { ...reading, counts: merged(ids, reading.counts, stored) };
    },
    async write(changes) {
      const others = changes.filter(({ id }) => !isOwn(id));
      const stored = others.length > 0 ? await shared.write(others) : [];
      const ids = changes.map(({ id }) => id);
      return merged(ids, await own.write(changes.filter(({ id }) => isOwn(id))), stored);
    },
  };
}
