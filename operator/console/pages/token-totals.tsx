import type { VNode } from "preact";
import type { Page } from "../../../lib/approvals/read.ts";
import type { TokenTotal } from "../../../lib/audit/tokens.ts";
import { figure, KINDS } from "../../../lib/usage/tokens.ts";
import { api } from "../api.ts";
import { Problem, Table, useLoad } from "../load.tsx";
import { Text } from "../text.tsx";

const COLUMNS = [...KINDS, "estimated"] as const;

/** The tokens of the records that `query` selects. It shows nothing where no model has been called. */
export function TokenTotals({ path, query }: { path: string; query: Record<string, string> }): VNode {
  const totals = useLoad(JSON.stringify(query), (signal) => api<Page<TokenTotal>>(`${path}/tokens`, { query, signal }));
  const items = totals.data?.items ?? [];
  if (items.length === 0) return <Problem error={totals.error} />;
  const sum = (column: (typeof COLUMNS)[number]): string => figure(items.reduce((all, any) => all + any[column], 0));
  return (
    <details class="panel tokens">
      <summary>
        Tokens: {sum("input")} input, {sum("cached")} cached, {sum("output")} output
      </summary>
      <Table columns={["Sandbox", "User", "Model", "Input", "Cached", "Output", "Estimated"]}>
        {items.map((item) => (
          <tr key={JSON.stringify([item.sandbox, item.user, item.model])}>
            <Text as="td">{item.sandbox || "All others"}</Text>
            <Text as="td">{item.user ?? ""}</Text>
            <Text as="td">{item.model ?? ""}</Text>
            {COLUMNS.map((column) => (
              <td key={column}>{figure(item[column])}</td>
            ))}
          </tr>
        ))}
      </Table>
    </details>
  );
}
