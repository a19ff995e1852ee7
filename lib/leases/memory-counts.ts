import { randomUUID } from "node:crypto";
import { type Change, type CountStore, nameOf, noCount } from "./count.ts";

const PRUNE_MS = 60_000;

/** For a gate that has no database and no other replica. */
export function memoryCounts(now: () => number = Date.now): CountStore {
  const counts = new Map<string, Change>();
  let pruneAt = 0;
  function prune(): void {
    pruneAt = now() + PRUNE_MS;
    for (const [name, { count, expires }] of counts)
      if (expires < now() && count.marks.length === 0) counts.delete(name);
  }
  return {
    read: async (ids) => ({ now: now(), rewoundAt: 0, counts: ids.map((id) => counts.get(nameOf(id)) ?? noCount()) }),
    async write(changes) {
      if (now() >= pruneAt) prune();
      return changes.map((change) => {
        const name = nameOf(change.id);
        if (counts.get(name)?.version !== change.version) return false;
        counts.set(name, { ...change, version: randomUUID() });
        return true;
      });
    },
    wake() {},
    onWake: () => () => {},
  };
}
