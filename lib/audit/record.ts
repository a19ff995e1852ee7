import type { EgressRecord } from "../store/tables/audit.ts";

/** Takes the record of a sandbox's request or tunnel. It must neither wait nor throw. */
export type Audit = (record: EgressRecord, namespaceUid: string, json?: string) => void;

/** The `reason` of a row that stands for records which the table has missed. */
export const DROPPED = "audit_dropped";

/** What became of a sandbox's request. */
export const REQUEST_RESULTS = ["allowed", "approved", "refused", "failed"] as const;
/** The others are a read that the gate made itself, and records that were dropped. */
export const RESULTS = [...REQUEST_RESULTS, "lookup", "dropped"] as const;

export type Result = (typeof RESULTS)[number];
