// The chart of docs/explanation/performance.md: one panel of bars for each work.
import { figure } from "../results.ts";
import { comparisons, labelOf, medianOf, newestOf, type SpeedResult } from "./tables.ts";

const WIDTH = 760;
const LABELS = 190;
const BARS = 500;
const ROW = 22;

// It brings its own background, because a page's theme need not be the system's.
const STYLE = `
  text { font: 13px system-ui, sans-serif; fill: #1f2328 } .strong { font-weight: 600 }
  .page { fill: #fff } .peer { fill: #9aa4af } .ours { fill: #0b6bcb }
  @media (prefers-color-scheme: dark) {
    text { fill: #e6edf3 } .page { fill: #0d1117 } .peer { fill: #636e7b } .ours { fill: #58a6ff }
  }`;

/** Draws the newest Node only. The tables have the rest. */
export function drawChart(result: SpeedResult): string {
  const shapes: string[] = [];
  let y = 0;
  for (const { title, series, unit, micros } of comparisons(newestOf(result))) {
    const times = series.map(({ runs }) => medianOf(runs, "cpuMicros") / micros);
    y += 32;
    shapes.push(
      `<text x="16" y="${y}"><tspan class="strong">${title}</tspan> · CPU time in ${unit}, less is better</text>`,
    );
    y += 4;
    for (const [index, one] of series.entries()) {
      const time = times[index] ?? 0;
      const width = Math.round((BARS * time) / Math.max(...times));
      const [bar, text] = one.name === "Tidegate" ? ["ours", ' class="strong"'] : ["peer", ""];
      y += ROW;
      shapes.push(
        `<text x="${LABELS - 8}" y="${y}" text-anchor="end"${text}>${labelOf(one)}</text>`,
        `<rect x="${LABELS}" y="${y - 12}" width="${width}" height="15" rx="2" class="${bar}"/>`,
        `<text x="${LABELS + width + 6}" y="${y}"${text}>${figure(time)}</text>`,
      );
    }
  }
  const height = y + 20;
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}" role="img">
<title>CPU time for one request, by proxy and kind of work</title>
<style>${STYLE}
</style>
<rect class="page" width="${WIDTH}" height="${height}" rx="6"/>
${shapes.join("\n")}
</svg>
`;
}
