import type { Outage } from "../policy/model/history.ts";
import { DiskFull } from "../store/database-down.ts";
import { TooManyCounts } from "./leases.ts";

/** What kept a count from being read or written. */
export function outageOf(error: unknown): Outage {
  if (error instanceof TooManyCounts) return "counts";
  return error instanceof DiskFull ? "disk_full" : "database_down";
}
