import type { EgressRecord } from "../store/tables/audit.ts";

/** Takes the record of a gated, injected or refused request. It must neither wait nor throw. */
export type Audit = (record: EgressRecord, namespaceUid: string) => void;
