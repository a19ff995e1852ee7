// What sandboxes did, as a chart and a timeline of the same records.
import type { VNode } from "preact";
import { useRef, useState } from "preact/hooks";
import { inNamespace } from "../../../lib/api-calls.ts";
import type { Page } from "../../../lib/approvals/read.ts";
import type { AuditItem, Count } from "../../../lib/audit/read.ts";
import { api } from "../api.ts";
import { Empty, Loaded, Problem, Table, useLoad, usePages } from "../load.tsx";
import { Link, type PageProps } from "../route.tsx";
import { count, Text } from "../text.tsx";
import { now } from "../time.ts";
import { ActivityRow } from "./activity-row.tsx";
import { Chart, totalOf } from "./chart.tsx";
import { ChoiceFilter, Filtered, TextFilter, valueIn } from "./filters.tsx";
import { usePoll } from "./poll.ts";
import { TokenTotals } from "./token-totals.tsx";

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
  ["allowed", "Allowed"],
  ["approved", "Approved"],
  ["refused", "Refused"],
  ["failed", "Failed"],
  ["stop", "Stops and resumes"],
  ["lookup", "Tidegate's lookups"],
  ["dropped", "Dropped records"],
];
const NEWS_MS = 3000;
/** A record reaches the table within this time, and the clocks may differ by less. */
const LAG_MS = 5000;

const iso = (time: number): string => new Date(time).toISOString();

export function Activity({ namespace, may, query }: PageProps): VNode {
  const period = PERIODS.find(({ id }) => id === query.get("period")) ?? DAY;
  // Only what has a field on the page filters it.
  const names = ["sandbox", "search", "result", ...(may("list audit") ? ["user"] : [])];
  const filter = Object.fromEntries(names.map((name) => [name, valueIn(query, name)]));
  return (
    <>
      <div class="filters">
        <TextFilter query={query} name="search" label="Search" hint="Action or resource" />
        <TextFilter query={query} name="sandbox" label="Sandbox" />
        {may("list audit") && <TextFilter query={query} name="user" label="User" />}
        <ChoiceFilter query={query} name="result" label="Result" choices={RESULTS} />
        <ChoiceFilter query={query} name="period" label="Period" choices={PERIODS.map(({ id, text }) => [id, text])} />
        {filter.sandbox && may("stop sandboxes") && (
          <Link to={`/stops?${new URLSearchParams({ namespace, sandbox: filter.sandbox })}`}>Stop this sandbox…</Link>
        )}
      </div>
      <Filtered query={query}>
        <Timeline namespace={namespace} filter={filter} {...period} />
      </Filtered>
    </>
  );
}

function Timeline(props: { namespace: string; filter: Record<string, string>; bars: number; seconds: number }): VNode {
  const { namespace, filter, bars, seconds } = props;
  const path = inNamespace(namespace, "audit");
  const [asOf, setAsOf] = useState(now);
  const [news, setNews] = useState(false);
  const end = (Math.floor(asOf / 1000 / seconds) + 1) * seconds * 1000;
  const start = end - bars * seconds * 1000;
  const records = usePages<AuditItem>(path, { ...filter, since: iso(start), until: iso(end) });
  const [newest] = records.data ?? [];
  // The chart ends where the list begins, whatever has been recorded since.
  const until = Math.max(asOf - LAG_MS, newest ? Date.parse(newest.time) + 1 : 0);
  const counted = records.data && { ...filter, since: iso(start), until: iso(until), seconds };
  const counts = useLoad(JSON.stringify([counted, newest?.id]), async (signal) =>
    counted ? api<Page<Count>>(`${path}/counts`, { query: counted, signal }) : undefined,
  );

  function refresh(): void {
    setAsOf(now());
    setNews(false);
    records.reload();
    counts.reload();
  }
  const searched = useRef(0);
  // Rows do not move under their reader, so new ones wait for the button.
  usePoll(NEWS_MS, async () => {
    if (news || !records.data) return;
    const asked = now();
    const query = { ...filter, since: iso(Math.max(until, searched.current)), limit: 1 };
    const page = await api<Page<AuditItem>>(path, { query }).catch(() => undefined);
    if (page?.items.length) newest ? setNews(true) : refresh();
    else if (page) searched.current = asked - LAG_MS;
  });

  const dropped = totalOf(counts.data?.items ?? [], "dropped");
  const empty = Object.values(filter).some(Boolean) ? (
    <Empty title="Nothing matches">
      A sandbox or a user must be named in full. The search takes any part of a name.
    </Empty>
  ) : (
    <Empty title="No activity in this period">Each request of a sandbox appears here once it has ended.</Empty>
  );
  return (
    <>
      <div class="toolbar">
        <Text as="h2">{filter.sandbox ? `What ${filter.sandbox} did` : "All sandboxes"}</Text>
        <span role="status">{news && "There is new activity."}</span>
        <button type="button" class={news ? "primary" : undefined} onClick={refresh}>
          Refresh
        </button>
      </div>
      {records.data && <Problem error={records.error} />}
      {dropped > 0 && (
        <p class="warning incomplete">
          This may be incomplete: Tidegate dropped {count(dropped, "record")} in this period. Its log has every request.
        </p>
      )}
      <Loaded of={{ ...records, reload: refresh }} empty={empty}>
        {(items) => (
          <>
            <div class="panel chart">
              <Loaded of={counts}>
                {(page) => <Chart counts={page?.items ?? []} {...{ start, bars, seconds }} />}
              </Loaded>
            </div>
            <TokenTotals path={path} query={{ ...filter, since: iso(start), until: iso(until) }} />
            <div class="panel timeline">
              <Table columns={["Time", "What", "Result", "Sandbox"]}>
                {items.map((item) => (
                  <ActivityRow key={item.id} item={item} namespace={namespace} />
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
