import type { Engine, Measured } from "./measure.ts";
import { figure, median, type Setting, table } from "./results.ts";
import { WORKS, type WorkName } from "./works.ts";

/** Every round of one engine at one work. */
export interface Series extends Pick<Engine, "name" | "version" | "node"> {
  work: WorkName;
  runs: (Measured & { tls: string })[];
}

export interface SpeedResult extends Setting {
  rounds: number;
  seconds: number;
  nodes: string[];
  series: Series[];
}

/** A peer's CPU time divided by ours should be at least this, on Node 24. */
const TARGETS: [WorkName, peer: string, ratio: number][] = [
  ["kept", "Squid", 1],
  ["kept", "http-mitm-proxy", 3.5],
  ["kept", "mitmproxy", 13],
  ["new", "Squid", 1.2],
  ["download", "Squid", 0.8],
  ["download", "mitmproxy", 3],
];
/** Our CPU time at a work, divided by that of our kept-alive request, should be at most this. */
export const OWN_TARGETS: Partial<Record<WorkName, number>> = { mcp: 1.5, budget: 1.1, history: 1.1 };

export const labelOf = ({ name, node }: Pick<Series, "name" | "node">): string =>
  node ? `${name}, Node ${node}` : name;

export function medianOf<T extends Measured>(runs: T[], field: keyof Measured): number {
  return median(runs.map((run) => run[field] ?? Number.NaN));
}

/** The series of each work that was run, cheapest first. */
export function byWork({ series }: SpeedResult): [WorkName, Series[]][] {
  const sorted = series.toSorted((a, b) => medianOf(a.runs, "cpuMicros") - medianOf(b.runs, "cpuMicros"));
  const works = [...new Set(series.map(({ work }) => work))];
  return works.map((work) => [work, sorted.filter((one) => one.work === work)]);
}

export const unitOf = (work: WorkName): { unit: string; micros: number } =>
  work === "download" ? { unit: "ms", micros: 1000 } : { unit: "µs", micros: 1 };

function workTable(work: WorkName, series: Series[]): string {
  const { unit, micros } = unitOf(work);
  const [rate, factor] = work === "download" ? ["MiB/s", 256] : ["Requests/s", 1];
  const rows = series.map((one) => {
    const of = (field: keyof Measured): number => medianOf(one.runs, field);
    const times = one.runs.map(({ cpuMicros }) => cpuMicros / micros);
    const range = `${figure(Math.min(...times))} to ${figure(Math.max(...times))}`;
    const rest = [of("perSecond") * factor, of("p50Ms"), of("p99Ms"), of("memoryMiB"), of("databaseMicros") / micros];
    return [labelOf(one), figure(median(times)), range, ...rest.map(figure)];
  });
  const head = ["Proxy", `CPU, ${unit}`, "Range", rate, "p50, ms", "p99, ms", "Peak MiB", `PostgreSQL CPU, ${unit}`];
  return `### ${WORKS[work].title}\n\n${table(head, rows)}`;
}

export function ratioTable({ series }: SpeedResult): string {
  const nodes = [...new Set(series.flatMap(({ name, node }) => (name === "Tidegate" && node) || []))];
  function cpu(work: WorkName, name: string, node: number): number {
    const found = series.find((one) => one.work === work && one.name === name && (one.node ?? node) === node);
    return medianOf(found?.runs ?? [], "cpuMicros");
  }
  function row(work: WorkName, what: string, target: string, ratio: (node: number) => number): string[][] {
    const cells = nodes.map((node) => figure(ratio(node)));
    return cells.some(Boolean) ? [[WORKS[work].title, what, target, ...cells]] : [];
  }
  const ours = (work: WorkName, node: number): number => cpu(work, "Tidegate", node);
  const rows = [
    ...TARGETS.flatMap(([work, peer, target]) =>
      row(work, `${peer} ÷ Tidegate`, `at least ${target}`, (node) => cpu(work, peer, node) / ours(work, node)),
    ),
    ...(Object.entries(OWN_TARGETS) as [WorkName, number][]).flatMap(([work, target]) =>
      row(
        work,
        "Tidegate ÷ its kept-alive request",
        `at most ${target}`,
        (node) => ours(work, node) / ours("kept", node),
      ),
    ),
  ];
  const head = ["Work", "Ratio of CPU time", "Target on Node 24", ...nodes.map((node) => `Node ${node}`)];
  return rows.length > 0 ? table(head, rows, 3) : "";
}

export function workTables(result: SpeedResult): string {
  return byWork(result)
    .map(([work, series]) => workTable(work, series))
    .join("\n\n");
}
