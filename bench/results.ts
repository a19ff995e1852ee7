// What a run leaves in bench/results/, for the terminal and for docs/explanation/performance.md.
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { cpus, loadavg, totalmem } from "node:os";

export const RESULTS = "bench/results";

export function percentile(values: number[], percent: number): number {
  return values.toSorted((a, b) => a - b)[Math.ceil((values.length * percent) / 100) - 1] ?? Number.NaN;
}

export function median(values: number[]): number {
  const middle = values.toSorted((a, b) => a - b).slice((values.length - 1) >> 1, (values.length >> 1) + 1);
  return middle.reduce((sum, value) => sum + value, 0) / middle.length;
}

export interface Setting {
  machine: string;
  commit: string;
  /** The load average when the run began. */
  load: number;
}

export function describeSetting(): Setting {
  const system = /PRETTY_NAME="(.*)"/.exec(readFileSync("/etc/os-release", "utf8"))?.[1];
  return {
    machine: `${cpus()[0]?.model.trim()}, ${cpus().length} cores, ${Math.round(totalmem() / 2 ** 30)} GiB, ${system}`,
    commit: execFileSync("git", ["describe", "--always", "--dirty"], { encoding: "utf8" }).trim(),
    load: loadavg()[0] ?? 0,
  };
}

export function saveResult(name: string, result: object): string {
  mkdirSync(RESULTS, { recursive: true });
  writeFileSync(`${RESULTS}/${name}`, `${JSON.stringify(result, undefined, 1)}\n`);
  return `${RESULTS}/${name}`;
}

/** Three significant digits, or all the whole ones. */
export function figure(value: number | undefined): string {
  if (value === undefined || !Number.isFinite(value)) return "";
  const digits = value >= 100 ? 0 : value >= 10 ? 1 : 2;
  return value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
}

/** Markdown that also reads well in a terminal. The first `texts` columns are words, and the rest figures. */
export function table(head: string[], rows: string[][], texts = 1): string {
  const widths = head.map((_, at) => Math.max(3, ...[head, ...rows].map((row) => row[at]?.length ?? 0)));
  const line = (row: string[]): string =>
    `| ${widths.map((width, at) => (row[at] ?? "")[at < texts ? "padEnd" : "padStart"](width)).join(" | ")} |`;
  const rule = widths.map((width, at) => (at < texts ? "-" : ":").padStart(width, "-"));
  return [head, rule, ...rows].map(line).join("\n");
}
