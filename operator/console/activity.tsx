import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { inNamespace } from "../../lib/api-calls.ts";
import type { AuditItem, Count } from "../../lib/audit/read.ts";
import { api } from "./api.ts";
import { Chart } from "./chart.tsx";
import { ChoiceFilter, TextFilter } from "./filters.tsx";
import { Empty, Loaded, Table, useLoad, usePages } from "./load.tsx";
import { approvalPath, Link, type PageProps } from "./route.tsx";
import { Text } from "./text.tsx";
import { moment, now } from "./time.ts";

const HOUR = 3600;
const DAY = { id: "", text: "Last 24 hours", bars: 48, seconds: HOUR / 2 };
const PERIODS = [
  { id: "hour", text: "Last hour", bars: 60, seconds: 60 },
  DAY,
  { id: "week", text: "Last 7 days", bars: 56, seconds: 3 * HOUR },
  { id: "month", text: "Last 30 days", bars: 60, seconds: 12 * HOUR },
];
const RESULTS = [
  ["", "Any"],
  ["egress_allow", "Let through"],
  ["egress_block", "Refused"],
];
const FILTERS = ["event", "user", "target", "action", "host"];

export function Activity({ namespace, may, query }: PageProps): VNode {
  const { bars, seconds } = PERIODS.find(({ id }) => id === query.get("period")) ?? DAY;
  const [asOf, setAsOf] = useState(now);
  const start = (Math.floor(asOf / 1000 / seconds) + 1 - bars) * seconds * 1000;
  const filter = Object.fromEntries(FILTERS.map((name) => [name, query.get(name) ?? ""]));
  const wanted = { ...filter, since: new Date(start).toISOString() };
  const records = usePages<AuditItem>(inNamespace(namespace, "audit"), wanted);
  const counts = useLoad(JSON.stringify(wanted), (signal) =>
    api<{ items: Count[] }>(inNamespace(namespace, "audit", "counts"), { query: { ...wanted, seconds }, signal }),
  );
  function refresh(): void {
    setAsOf(now());
    records.reload();
    counts.reload();
  }
  const empty = (
    <Empty title={Object.values(filter).some(Boolean) ? "Nothing matches" : "No activity in this period"}>
      Requests to apps and MCP servers appear here, and so does every refusal. Filters match whole names.
    </Empty>
  );
  return (
    <>
      <div class="filters">
        <ChoiceFilter query={query} name="period" label="Period" choices={PERIODS.map(({ id, text }) => [id, text])} />
        <ChoiceFilter query={query} name="event" label="Result" choices={RESULTS} />
        {may("list audit") && <TextFilter query={query} name="user" label="User" />}
        <TextFilter query={query} name="target" label="Target" />
        <TextFilter query={query} name="action" label="Action" />
        <TextFilter query={query} name="host" label="Host" />
        <button type="button" onClick={refresh}>
          Refresh
        </button>
      </div>
      <Loaded of={{ ...records, reload: refresh }} empty={empty}>
        {(items) => (
          <>
            <div class="panel chart">
              <Loaded of={counts}>{({ items }) => <Chart counts={items} {...{ start, bars, seconds }} />}</Loaded>
            </div>
            <div class="panel">
              <Table columns={["Time", "Result", "Action", "Request", "From"]}>
                {items.map((item) => (
                  <Row key={item.id} item={item} namespace={namespace} />
                ))}
              </Table>
              {records.more}
            </div>
          </>
        )}
      </Loaded>
    </>
  );
}

function Row({ item, namespace }: { item: AuditItem; namespace: string }): VNode {
  const { event, approval, reason = "", status } = item;
  const result = event === "egress_block" ? "refused" : approval ? "approved" : "allowed";
  const why = result === "refused" ? (item.detail ?? reason).replaceAll("_", " ") : status && `answered ${status}`;
  return (
    <tr>
      <td class="time">{moment(item.time)}</td>
      <td>
        <span class={`pill ${result}`}>{result}</span>
        <small>
          <Text>{why || ""}</Text> {approval && <Link to={approvalPath(namespace, approval)}>card</Link>}
        </small>
      </td>
      <td>
        <Text as="b">{item.action ?? ""}</Text>
        <Text as="small">{[item.target, item.rule].filter(Boolean).join(" · ")}</Text>
      </td>
      <td>
        <Text>{`${item.method ?? ""} ${item.host ?? ""}`}</Text>
        <Text as="small">{item.injected?.length ? `with ${item.injected.join(", ")}` : ""}</Text>
      </td>
      <td>
        <Text>{item.user ?? "No user"}</Text>
        <Text as="small">{item.sandbox ?? ""}</Text>
      </td>
    </tr>
  );
}
