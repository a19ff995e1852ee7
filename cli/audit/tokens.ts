import type { Page } from "../../lib/approvals/read.ts";
import type { TokenTotal } from "../../lib/audit/tokens.ts";
import { figure } from "../../lib/usage/tokens.ts";
import type { ApiClient } from "../client/api-client.ts";
import { clip, columns, printJson } from "../client/print.ts";

const HEADER = ["SANDBOX", "USER", "MODEL", "INPUT", "CACHED", "OUTPUT", "ESTIMATED"];

export async function printTokens(
  client: ApiClient,
  namespaces: string[],
  filter: Record<string, string | undefined>,
  json?: boolean,
): Promise<void> {
  const items: (TokenTotal & { namespace: string })[] = [];
  for (const namespace of namespaces) {
    const page: Page<TokenTotal> = await client.read(namespace, "audit/tokens", filter);
    items.push(...page.items.map((item) => ({ namespace, ...item })));
  }
  if (json) return printJson({ items });
  const rows = items.map(({ namespace, sandbox, user, model, input, cached, output, estimated }) => [
    clip(`${namespace}/${sandbox || "(all others)"}`, 40),
    clip(user ?? "-", 32),
    clip(model ?? "-", 40),
    ...[input, cached, output, estimated].map(figure),
  ]);
  process.stdout.write(rows.length > 0 ? columns(HEADER, rows) : "No tokens.\n");
}
