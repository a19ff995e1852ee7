import type { VNode } from "preact";
import type { Count } from "../../lib/audit/read.ts";
import { moment } from "./time.ts";

const SERIES = ["allowed", "approved", "refused"] as const;

export function Chart(props: { counts: Count[]; start: number; bars: number; seconds: number }): VNode {
  const { counts, start, bars, seconds } = props;
  const byTime = new Map(counts.map((count) => [Date.parse(count.time), count]));
  const timeOf = (bar: number): number => start + bar * seconds * 1000;
  const peak = Math.max(1, ...counts.map(({ allowed, approved, refused }) => allowed + approved + refused));
  return (
    <figure>
      <figcaption>
        {SERIES.map((name) => (
          <span key={name}>
            <b>{counts.reduce((sum, count) => sum + count[name], 0).toLocaleString("en")}</b>
            <i class={name} /> {name}
          </span>
        ))}
      </figcaption>
      <div class="bars" role="img" aria-label={`Requests over time, at most ${peak} in a bar`} data-peak={peak}>
        {Array.from({ length: bars }, (_, bar) => {
          const count = byTime.get(timeOf(bar));
          const parts = SERIES.map((name) => `${count?.[name] ?? 0} ${name}`);
          return (
            <div key={bar} title={`${moment(timeOf(bar), "short")}: ${parts.join(", ")}`}>
              {SERIES.filter((name) => count?.[name]).map((name) => (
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
