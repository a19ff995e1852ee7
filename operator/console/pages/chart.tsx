import type { VNode } from "preact";
import type { Count } from "../../../lib/audit/read.ts";
import { REQUEST_RESULTS, type Result } from "../../../lib/audit/record.ts";
import { count as counted } from "../text.tsx";
import { moment } from "../time.ts";

export const totalOf = (counts: Count[], result: Result): number =>
  counts.reduce((sum, count) => sum + count[result], 0);

export function Chart(props: { counts: Count[]; start: number; bars: number; seconds: number }): VNode {
  const { counts, start, bars, seconds } = props;
  const byTime = new Map(counts.map((count) => [Date.parse(count.time), count]));
  const timeOf = (bar: number): number => start + bar * seconds * 1000;
  const series = REQUEST_RESULTS.filter((name) => name !== "failed" || totalOf(counts, name) > 0);
  const peak = Math.max(1, ...counts.map((count) => series.reduce((sum, name) => sum + count[name], 0)));
  const lookups = totalOf(counts, "lookup");
  return (
    <figure>
      <figcaption>
        {series.map((name) => (
          <span key={name}>
            <b>{totalOf(counts, name).toLocaleString("en")}</b>
            <i class={name} /> {name}
          </span>
        ))}
        {lookups > 0 && <small>Not counted: {counted(lookups, "lookup")} of Tidegate's own</small>}
      </figcaption>
      <div class="bars" role="img" aria-label={`Requests over time, at most ${peak} in a bar`} data-peak={peak}>
        {Array.from({ length: bars }, (_, bar) => {
          const count = byTime.get(timeOf(bar));
          const parts = series.map((name) => `${count?.[name] ?? 0} ${name}`);
          return (
            <div key={bar} title={`${moment(timeOf(bar), "short")}: ${parts.join(", ")}`}>
              {series
                .filter((name) => count?.[name])
                .map((name) => (
                  <i key={name} class={name} style={{ height: `${(100 * (count?.[name] ?? 0)) / peak}%` }} />
                ))}
            </div>
          );
        })}
      </div>
      <div class="axis">
        <span>{moment(start, "short")}</span>
        <span>{moment(timeOf(bars / 2), "short")}</span>
        <span>Now</span>
      </div>
    </figure>
  );
}
