// PostgreSQL stops when it cannot write its log, and cannot start again until it can. So writes are refused a little
// before the disk is full, which leaves reading possible, and deleting.
import { statfsSync } from "node:fs";

const MIB = 2 ** 20;

/** What must be free before each kind of work. The audit trail gives way first, so that approvals go on. */
export const RESERVE = { audit: 16 * MIB, write: 4 * MIB, tidy: 2 * MIB };

/** A value goes to the log and to its table, with indexes. */
const COPIES = 3;

export function freeBytes(folder: string | undefined): number {
  if (!folder) return Number.POSITIVE_INFINITY;
  try {
    const { blocks, bavail, bsize } = statfsSync(folder);
    // Some file systems report no size at all.
    return blocks > 0 ? bavail * bsize : Number.POSITIVE_INFINITY;
  } catch {
    // The write itself then says what is wrong.
    return Number.POSITIVE_INFINITY;
  }
}

const sizeOf = (value: unknown): number =>
  typeof value === "string" || value instanceof Uint8Array ? value.length : 0;

/** Zero for a statement that only reads. Its text is the gate's own, since every value is a parameter. */
export function roomFor(sql: string, parameters: unknown[]): number {
  if (!/\b(insert|update)\b/i.test(sql)) return /\b(delete|vacuum)\b/i.test(sql) ? RESERVE.tidy : 0;
  const reserve = /\binsert into audit\b/.test(sql) ? RESERVE.audit : RESERVE.write;
  return parameters.reduce<number>((bytes, value) => bytes + COPIES * sizeOf(value), reserve);
}
