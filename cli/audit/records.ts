import type { Page } from "../../lib/approvals/read.ts";
import type { AuditItem } from "../../lib/audit/read.ts";
import type { ApiClient } from "../client/api-client.ts";

const PAGE_ROWS = 200;

/** The records of several namespaces as one list, newest first. Ids order them all, so one cursor serves each. */
export async function* auditRecords(
  client: ApiClient,
  namespaces: string[],
  filter: Record<string, string | undefined>,
): AsyncGenerator<AuditItem> {
  const read = (namespace: string, cursor?: string): Promise<Page<AuditItem>> =>
    client.read(namespace, "audit", { ...filter, cursor, limit: PAGE_ROWS });
  const sources = await Promise.all(
    namespaces.map(async (namespace) => ({ namespace, ...(await read(namespace, filter.cursor)) })),
  );
  const head = ({ items }: Page<AuditItem>): string => items[0]?.id ?? "";
  for (;;) {
    const newest = sources.reduce((best, source) => (head(source) > head(best) ? source : best));
    const record = newest.items.shift();
    if (!record) return;
    yield record;
    if (newest.items.length === 0 && newest.next) Object.assign(newest, await read(newest.namespace, newest.next));
  }
}
