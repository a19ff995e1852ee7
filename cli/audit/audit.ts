import { once } from "node:events";
import { ApiRefusal } from "../../lib/api-calls.ts";
import type { Page } from "../../lib/approvals/read.ts";
import type { AuditItem } from "../../lib/audit/read.ts";
import { resourcesOf } from "../../lib/audit/record.ts";
import { AUDIT_FILTERS } from "../../lib/audit/search.ts";
import { formatEndpoint } from "../../lib/endpoint.ts";
import { tokensNote } from "../../lib/usage/tokens.ts";
import type { ApiClient } from "../client/api-client.ts";
import { type ClientOptions, findGate } from "../client/find-gate.ts";
import { clip, columns, printJson } from "../client/print.ts";
import { printTokens } from "./tokens.ts";

const FILTERS = [...AUDIT_FILTERS, "since", "until", "cursor"] as const;
const DEFAULT_LIMIT = 50;
const PAGE_ROWS = 200;
const HEADER = ["TIME", "SANDBOX", "USER", "REQUEST", "ACTION", "RESOURCE", "VERDICT", "STATUS", "RESULT"];

export interface AuditOptions extends ClientOptions, Partial<Record<(typeof FILTERS)[number], string>> {
  allowed?: boolean;
  refused?: boolean;
  limit?: number;
  jsonl?: boolean;
  tokens?: boolean;
}

const { env, stdout, stderr } = process;

function deciderOf({ decision, decidedBy, decidedVia, grant, session, stop }: AuditItem): string | undefined {
  if (!decidedBy || !(decision ?? grant ?? stop)) return undefined;
  if (decidedVia === "PRE_APPROVAL") return `by ${decidedBy}'s pre-approval of ${session ?? "its session"}`;
  return decidedVia === "SESSION_GRANT" ? `by ${decidedBy}'s grant` : `by ${decidedBy}`;
}

function row(record: AuditItem): string[] {
  const { host, port = 443, target, action, others, lookup, reason, detail, stop, count = 1 } = record;
  const destination = host === undefined ? "-" : port === 443 ? host : formatEndpoint({ host, port });
  const result = [
    lookup && "the gate's lookup:",
    stop ? record.event : (reason ?? "-"),
    detail && `(${detail})`,
    count > 1 && `x${count}`,
    deciderOf(record),
    stop && record.decisionReason && `(${record.decisionReason})`,
    tokensNote(record),
  ];
  return [
    clip(record.time.replace(/\.\d+/, ""), 20),
    clip(`${record.namespace}/${record.sandbox ?? "*"}`, 40),
    clip(record.user ?? "-", 32),
    clip(`${record.method ?? "-"} ${destination}`, 50),
    target ? clip(`${target} ${action ?? "-"}`, 50) + (others ? ` +${others.length}` : "") : "-",
    clip(resourcesOf(record) ?? "-", 40),
    clip(record.policy ?? "-", 8),
    clip(String(record.status ?? "-"), 8),
    clip(result.filter(Boolean).join(" "), 120),
  ];
}

/** The records of several namespaces as one list, newest first. Ids order them all, so one cursor serves each. */
async function* auditRecords(
  client: ApiClient,
  named: string | undefined,
  filter: Record<string, string | undefined>,
): AsyncGenerator<AuditItem> {
  const read = (namespace: string | undefined, cursor?: string): Promise<Page<AuditItem>> =>
    client.read(namespace, "audit", { ...filter, cursor, limit: PAGE_ROWS });
  const open = async (namespace?: string): Promise<Page<AuditItem> & { namespace?: string }> => ({
    namespace,
    ...(await read(namespace, filter.cursor)),
  });
  const openEach = async (): Promise<Awaited<ReturnType<typeof open>>[]> =>
    Promise.all((await client.namespaces(named, "list audit")).map(open));
  // A role in the whole cluster also reaches the namespaces that are disabled or gone.
  const sources = named
    ? await openEach()
    : await Promise.all([open()]).catch((error: unknown) => {
        if (error instanceof ApiRefusal && (error.status === 403 || error.status === 404)) return openEach();
        throw error;
      });
  const head = ({ items }: Page<AuditItem>): string => items[0]?.id ?? "";
  for (;;) {
    const newest = sources.reduce((best, source) => (head(source) > head(best) ? source : best));
    const record = newest.items.shift();
    if (!record) return;
    yield record;
    if (newest.items.length === 0 && newest.next) Object.assign(newest, await read(newest.namespace, newest.next));
  }
}

export async function audit(options: AuditOptions): Promise<void> {
  const { json, jsonl, since, until, limit = jsonl ? Infinity : DEFAULT_LIMIT } = options;
  if (since && until && since >= until) throw new Error("--since must be earlier than --until.");
  // A reader such as head may leave early. Any other failure must not pass for a whole export.
  stdout.on("error", ({ code, message }: NodeJS.ErrnoException) => {
    if (code !== "EPIPE") stderr.write(`tidegate: cannot write the records: ${message}\n`);
    process.exit(code === "EPIPE" ? 0 : 1);
  });
  const client = await findGate(options, env);
  const event = options.allowed ? "egress_allow" : options.refused ? "egress_block" : undefined;
  const filter = { ...Object.fromEntries(FILTERS.map((name) => [name, options[name]])), event };
  if (options.tokens)
    return printTokens(client, await client.namespaces(options.namespace, "list audit"), filter, json);

  const items: AuditItem[] = [];
  let [count, last] = [0, ""];
  let next: string | null = null;
  for await (const record of auditRecords(client, options.namespace ?? client.cluster?.namespace, filter)) {
    if (count++ === limit) {
      next = last;
      break;
    }
    last = record.id;
    if (jsonl) printJson(record);
    else items.push(record);
    if (stdout.writableNeedDrain) await once(stdout, "drain");
  }

  if (json) return printJson({ items, next });
  if (!jsonl) stdout.write(items.length > 0 ? columns(HEADER, items.map(row)) : "No records.\n");
  if (next) stderr.write(`There are older records. Add --cursor ${clip(next, 40)}, or raise --limit.\n`);
}
