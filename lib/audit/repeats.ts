import { LRUCache } from "lru-cache";
import type { Row } from "../store/database.ts";

/** For how long one row takes in the records that are like its own. */
const WINDOW_MS = 60_000;
const MAX_ROWS = 20_000;

interface Open {
  row: Row<"audit">;
  /** The `count` that the table has, or will get from the queue. */
  written: number;
}

const isWritten = ({ row, written }: Open): boolean => row.record.count === written;

/** Rows that stand for several like records, and whose `count` can still grow. */
export class Repeats {
  readonly #open = new LRUCache<string, Open>({ max: MAX_ROWS });

  /** Says whether an open row has counted the record. While the database is down, a row stays open. */
  count(key: string, now: number): boolean {
    const open = this.#open.get(key);
    if (!open || (isWritten(open) && now - open.row.time.getTime() >= WINDOW_MS)) return false;
    open.row.record.count = (open.row.record.count ?? 0) + 1;
    return true;
  }

  open(key: string, row: Row<"audit">, queued: boolean): void {
    this.#open.set(key, { row, written: queued ? 1 : 0 });
  }

  /** Writes the rows that have grown, and resolves to their number. */
  async flush(write: (rows: Row<"audit">[]) => Promise<void>, now: number): Promise<number> {
    const grown: [Open, number][] = [];
    for (const [key, open] of [...this.#open.entries()]) {
      if (!isWritten(open)) grown.push([open, open.row.record.count ?? 1]);
      else if (now - open.row.time.getTime() >= WINDOW_MS) this.#open.delete(key);
    }
    if (grown.length > 0) await write(grown.map(([{ row }]) => row));
    for (const [open, count] of grown) open.written = count;
    return grown.length;
  }
}
