import { figure, type Setting, table } from "../results.ts";
import type { Crowd } from "./crowd.ts";
import type { PolicyChange, Recompiled } from "./policy-change.ts";
import type { RequestCost } from "./request-cost.ts";

/** The figures at one size of the cluster. A trial may leave parts out. */
export interface AtSize {
  sandboxes: number;
  namespaces: number;
  apps: number;
  startSeconds: number;
  restingMiB: number;
  operatorMiB: number;
  cost?: RequestCost;
  change?: PolicyChange;
  recompiled?: Recompiled;
  crowd?: Crowd;
}

export interface ScaleResult extends Setting {
  node: string;
  rounds: number;
  seconds: number;
  sizes: AtSize[];
}

const whole = (value: number): string => Math.round(value).toLocaleString("en");

function costOf(comparison?: RequestCost["single"]): string | undefined {
  const { small = 0, large = 0 } = comparison ?? {};
  return comparison && `${figure(large / small)} (${whole(large)} ÷ ${whole(small)} µs)`;
}

const ROWS: [what: string, target: string, cell: (at: AtSize) => string | undefined][] = [
  ["Apps, namespaces", "", ({ apps, namespaces }) => `${whole(apps)}, ${whole(namespaces)}`],
  ["Data plane's start until ready, s", "", ({ startSeconds }) => startSeconds.toFixed(1)],
  ["Data plane's memory before any request, MiB", "", ({ restingMiB }) => whole(restingMiB)],
  ["Operator's memory, MiB", "", ({ operatorMiB }) => whole(operatorMiB)],
  ["Request's CPU time against one of each, one sender", "at most 1.1", ({ cost }) => costOf(cost?.single)],
  ["The same, with a tenth of the sandboxes sending", "at most 1.1", ({ cost }) => costOf(cost?.spread)],
  ["A request after a pause, µs", "", ({ cost }) => figure(cost?.spread.afterPause)],
  [
    "Policy change until live: median, longest, ms",
    "under 1,000",
    ({ change }) => change && `${whole(change.medianMs)}, ${whole(change.longestMs)}`,
  ],
  [
    "For each change: operator's compiles, data plane's loads",
    "its namespace only",
    ({ recompiled }) => recompiled && `${recompiled.compiles}, ${recompiled.loads}`,
  ],
  [
    "Idle tunnels: intercepted, spliced",
    "",
    ({ crowd }) => crowd && `${whole(crowd.intercepted)}, ${whole(crowd.spliced)}`,
  ],
  ["Parked requests, each on one more tunnel", "", ({ crowd }) => crowd && whole(crowd.parked)],
  ["Data plane's peak memory with those, MiB", "under 1,024", ({ crowd }) => crowd && whole(crowd.peakMiB)],
  ["Its CPU use while they wait, % of a core", "", ({ crowd }) => crowd && (crowd.waitingCpu * 100).toFixed(1)],
  [
    "Database connections of both roles",
    "none for a request",
    ({ crowd }) => crowd && whole(crowd.databaseConnections),
  ],
  [
    "Decision to origin: p50, p99, ms",
    "p99 at most 35",
    ({ crowd }) => crowd && `${whole(crowd.p50Ms)}, ${whole(crowd.p99Ms)}`,
  ],
];

export function scaleTable({ sizes }: ScaleResult): string {
  const rows = ROWS.map(([what, target, cell]) => [what, target, ...sizes.map((at) => cell(at) ?? "")]);
  const head = ["Figure", "Target", ...sizes.map(({ sandboxes }) => `${whole(sandboxes)} sandboxes`)];
  return table(
    head,
    rows.filter((row) => row.slice(2).some(Boolean)),
    2,
  );
}
