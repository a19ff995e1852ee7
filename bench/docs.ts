// npm run bench:docs: writes the last full results between the markers of two pages.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import type { AuditResult } from "./audit.ts";
import { RESULTS, type Setting } from "./results.ts";
import { type ScaleResult, scaleTable } from "./scale/tables.ts";
import { drawChart } from "./speed/chart.ts";
import { type SpeedResult, workTables } from "./speed/tables.ts";
import { targetTable } from "./speed/targets.ts";

const CHART = "performance.svg";

const measuredOn = ({ machine, commit }: Setting): string => `Measured at commit ${commit} on ${machine}`;

function resultOf<T>(name: string): T | undefined {
  const file = `${RESULTS}/${name}.json`;
  if (existsSync(file)) return JSON.parse(readFileSync(file, "utf8"));
  console.error(`There is no ${file}, so none of its figures are written.`);
  return undefined;
}

const timed = resultOf<SpeedResult>("speed");
const audit = resultOf<AuditResult>("audit");
const scaled = resultOf<ScaleResult>("scale");

function speed(result: SpeedResult): Record<string, string> {
  const { series, nodes, rounds, seconds } = result;
  const peers = series.flatMap(({ name, version }) => (version ? `${name} ${version}` : []));
  const ciphers = series.flatMap(({ runs }) => runs.flatMap(({ tls }) => tls ?? []));
  const list = (items: string[]): string => [...new Set(items)].join("; ");
  writeFileSync(`docs/explanation/${CHART}`, drawChart(result));
  return {
    summary: `![CPU time for one request, by proxy and kind of work](${CHART})\n\n${targetTable(result, audit, scaled)}`,
    speed: [
      `${measuredOn(result)}. Each figure is the median of ${rounds} runs of at least ${seconds} s.`,
      `Versions: Node ${nodes.join(" and ")}; ${list(peers)}.`,
      `Clients got ${list(ciphers)}.\n\n${workTables(result)}`,
    ].join("\n"),
  };
}

function scale(result: ScaleResult): Record<string, string> {
  const { node, rounds, seconds } = result;
  const runs = `A request's CPU time is the median of ${rounds} runs of ${seconds} s.`;
  return { scale: `${measuredOn(result)}, with Node ${node}.\n${runs}\n\n${scaleTable(result)}` };
}

for (const [name, text] of Object.entries({ ...(timed && speed(timed)), ...(scaled && scale(scaled)) })) {
  const file = name === "summary" ? "docs/explanation/performance.md" : "docs/reference/benchmarks.md";
  const page = readFileSync(file, "utf8");
  const block = new RegExp(`(<!-- bench:${name} -->\n)[^]*?(<!-- /bench -->)`);
  if (!block.test(page)) throw new Error(`${file} has no marker bench:${name}.`);
  // The repository's Markdown tables are unpadded.
  const compact = text.replace(/ {2,}/g, " ").replace(/-{4,}/g, "---");
  writeFileSync(
    file,
    page.replace(block, (_, start, end) => `${start}${compact}\n${end}`),
  );
  console.log(`${file}: wrote ${name}`);
}
