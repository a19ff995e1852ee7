import type { EgressRecord } from "../store/tables/audit.ts";

/** Takes the record of a sandbox's request or tunnel. It must neither wait nor throw. */
export type Audit = (record: EgressRecord, namespaceUid: string, json?: string) => void;

/** The `reason` of a row that stands for records which the table has missed. */
export const DROPPED = "audit_dropped";

/** What became of a sandbox's request. */
export const REQUEST_RESULTS = ["allowed", "approved", "refused", "failed"] as const;
/** The others are a read that the gate made itself, records that were dropped, and a stop or a resume. */
export const RESULTS = [...REQUEST_RESULTS, "lookup", "dropped", "stop"] as const;

export type Result = (typeof RESULTS)[number];

/** Such as "acme/shop, acme/site". */
export function resourcesOf({ resource, otherResources = [] }: EgressRecord): string | undefined {
  return resource && [resource, ...otherResources].map((name) => name || "and more").join(", ");
}
