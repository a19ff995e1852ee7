// The figures behind the table of targets.
import type { Engine, Measured } from "../measure.ts";
import { figure, median, type Setting, table } from "../results.ts";
import type { CommandCost } from "./commands.ts";
import { WORKS } from "./works.ts";

/** Every round of one engine at one work and size. */
export interface Series extends Pick<Engine, "name" | "version" | "node"> {
  work: string;
  size: string;
  warmUp?: Measured;
  runs: Measured[];
}

export interface SpeedResult extends Setting {
  rounds: number;
  seconds: number;
  nodes: string[];
  series: Series[];
  commands: CommandCost[];
}

export const labelOf = ({ name, node }: Pick<Series, "name" | "node">): string =>
  node ? `${name}, Node ${node}` : name;

export function medianOf(runs: Measured[], field: keyof Measured): number {
  return median(runs.map((run) => Number(run[field] ?? Number.NaN)));
}

/** Without the older Nodes. */
export function newestOf({ series }: SpeedResult): Series[] {
  const newest = Math.max(...series.map(({ node = 0 }) => node));
  return series.filter(({ node = newest }) => node === newest);
}

export interface Comparison {
  title: string;
  /** Cheapest first. */
  series: Series[];
  unit: string;
  micros: number;
}

/** The works at which every proxy runs. */
export function comparisons(all: Series[]): Comparison[] {
  return Object.entries(WORKS).flatMap(([name, { title, compareAll }]) => {
    const series = all
      .filter(({ work, size }) => work === name && size === compareAll)
      .sort((a, b) => medianOf(a.runs, "cpuMicros") - medianOf(b.runs, "cpuMicros"));
    const unit = compareAll?.endsWith("MiB") ? { unit: "ms", micros: 1000 } : { unit: "µs", micros: 1 };
    return series.length > 0 ? [{ title: `${title}, ${compareAll}`, series, ...unit }] : [];
  });
}

function comparisonTable({ title, series, unit, micros }: Comparison): string {
  const rows = series.map((one) => {
    const of = (field: keyof Measured): number => medianOf(one.runs, field);
    const times = one.runs.map(({ cpuMicros }) => cpuMicros / micros);
    const range = `${figure(Math.min(...times))} to ${figure(Math.max(...times))}`;
    const rest = [of("perSecond"), of("p50Ms"), of("p99Ms"), of("memoryMiB")];
    return [labelOf(one), figure(median(times)), range, ...rest.map(figure)];
  });
  const head = ["Proxy", `CPU, ${unit}`, "Range", "Requests/s", "p50, ms", "p99, ms", "Peak MiB"];
  return `### ${title}\n\n${table(head, rows)}`;
}

/** One row for each work. A cell has the small size and the large one. */
function costTable(series: Series[]): string {
  const engines = [...new Set(series.filter(({ name }) => !name.includes("mitm")).map(({ name }) => name))];
  const rows = Object.entries(WORKS).flatMap(([work, { title, sizes, length }]) => {
    const cell = (engine: string, field: keyof Measured): string =>
      series
        .filter((one) => one.work === work && one.name === engine)
        .map(({ runs }) => figure(medianOf(runs, field)))
        .join("; ");
    const cells = [...engines.map((engine) => cell(engine, "cpuMicros")), cell("Tidegate", "databaseMicros")];
    // A single request is shorter than a tick of the clock.
    return length !== 0 && cells.some(Boolean) ? [[title, Object.keys(sizes).join("; "), ...cells]] : [];
  });
  return `### CPU time of each work, µs\n\n${table(["Work", "Sizes", ...engines, "PostgreSQL"], rows, 2)}`;
}

export const workTables = (result: SpeedResult): string =>
  [costTable(newestOf(result)), ...comparisons(result.series).map(comparisonTable)].join("\n\n");
