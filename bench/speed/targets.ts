// What the works are held against, and the table that says which targets are met.
import type { AuditResult } from "../audit.ts";
import type { Measured } from "../measure.ts";
import { figure, table } from "../results.ts";
import type { ScaleResult } from "../scale/tables.ts";
import { medianOf, newestOf, type Series, type SpeedResult } from "./tables.ts";
import { WORKS } from "./works.ts";

/** The medians of one work at one size. */
interface Figures {
  of(engine: string, field?: keyof Measured): number;
  ours: number;
  /** With PostgreSQL's. */
  total: number;
  /** Our kept-alive request in the same rounds. */
  plain: number;
  /** Our first run, before other works have made the heap grow. */
  first?: Measured;
  /** At the large size only. */
  small?: Figures;
}

interface Yardstick {
  name: string;
  atLeast?: boolean;
  of(figures: Figures): number | undefined;
}

const faster = (peer: string): Yardstick => ({
  name: `${peer} ÷ ours`,
  atLeast: true,
  of: ({ of, ours }) => of(peer) / ours,
});

const YARDSTICKS = {
  squid: faster("Squid"),
  floor: { name: "Ours ÷ floor", of: ({ of, ours }) => ours / of("Floor") },
  p99: { name: "p99: ours ÷ Squid", of: ({ of }) => of("Tidegate", "p99Ms") / of("Squid", "p99Ms") },
  memory: { name: "Peak memory, MiB", of: ({ first, small }) => (small ? undefined : first?.memoryMiB) },
  httpMitmProxy: faster("http-mitm-proxy"),
  mitmproxy: faster("mitmproxy"),
  plain: { name: "Ours ÷ plain request", of: ({ ours, plain }) => ours / plain },
  plainWithDatabase: { name: "With PostgreSQL ÷ plain request", of: ({ total, plain }) => total / plain },
  growth: { name: "Large ÷ small", of: ({ ours, small }) => small && ours / small.ours },
  flat: { name: "With PostgreSQL: large ÷ small", of: ({ total, small }) => small && total / small.total },
  handshakes: { name: "Handshakes with the origin", of: ({ of }) => of("Tidegate", "originConnections") },
} satisfies Record<string, Yardstick>;

/** With `either`, it is enough at each size to meet that of Squid or that of the floor. */
export type Targets = Partial<Record<keyof typeof YARDSTICKS, number>> & { either?: boolean };

/** The name under which our kept-alive request takes part in another work. */
export const PLAIN = "Plain request";

interface Row extends Pick<Yardstick, "name" | "atLeast"> {
  title: string;
  sizes: string[];
  /** One for each size. */
  values: (number | undefined)[];
  target?: number;
  /** The row whose target may be met instead. */
  or?: Row;
}

function figuresOf(series: Series[], small?: Figures): Figures {
  const find = (engine: string): Series | undefined => series.find(({ name }) => name === engine);
  const of: Figures["of"] = (engine, field = "cpuMicros") => medianOf(find(engine)?.runs ?? [], field);
  const ours = of("Tidegate");
  const total = ours + of("Tidegate", "databaseMicros");
  return { of, ours, total, plain: of(PLAIN), first: find("Tidegate")?.warmUp, small };
}

function speedRows(result: SpeedResult): Row[] {
  const series = newestOf(result);
  const works = Object.entries(WORKS).flatMap(([name, { title, targets, ...work }]) => {
    const sizes = Object.keys(work.sizes);
    const [small = [], large = []] = sizes.map((size) =>
      series.filter((one) => one.work === name && one.size === size),
    );
    const figures = [figuresOf(small), figuresOf(large, figuresOf(small))];
    const rows = new Map<string, Row>();
    for (const [key, { of, ...yardstick }] of Object.entries<Yardstick>(YARDSTICKS)) {
      const target = targets[key as keyof typeof YARDSTICKS];
      if (target !== undefined) rows.set(key, { title, sizes, ...yardstick, values: figures.map(of), target });
    }
    const [squid, floor] = [rows.get("squid"), rows.get("floor")];
    if (targets.either && squid && floor) [squid.or, floor.or] = [floor, squid];
    return [...rows.values()];
  });
  const commands = result.commands.map(({ ratios, ...row }) => ({
    ...row,
    name: "Ours ÷ `node -e 0`",
    values: ratios,
  }));
  return [...works, ...commands];
}

const count = (number: number, unit: string): string => `${number.toLocaleString("en")} ${unit}`;

function activityRow({ sizes }: AuditResult): Row {
  return {
    title: "Activity over 30 days",
    name: "Slowest query, ms",
    sizes: sizes.map(({ rows }) => count(rows, "rows")),
    values: sizes.map(({ filters }) => Math.max(...filters.flatMap(({ name: _, ...times }) => Object.values(times)))),
    target: 230,
  };
}

function decisionRow({ sizes }: ScaleResult): Row {
  return {
    title: "Decision to origin",
    name: "p99, ms",
    sizes: sizes.map(({ sandboxes }) => count(sandboxes, "sandboxes")),
    values: sizes.map(({ crowd }) => crowd?.p99Ms),
    target: 35,
  };
}

function meets({ values, target = Number.NaN, atLeast }: Row, size: number): boolean {
  const value = values[size] ?? Number.NaN;
  return atLeast ? value >= target : value <= target;
}

/** A row that has no figure is left out. A target is met if it is at every size that has one. */
export function targetTable(speed: SpeedResult, audit?: AuditResult, scale?: ScaleResult): string {
  const all = [...speedRows(speed), ...(audit ? [activityRow(audit)] : []), ...(scale ? [decisionRow(scale)] : [])];
  const rows = all.filter(({ values }) => values.some(Number.isFinite));
  const cells = rows.map((row, at) => {
    const { title, sizes, name, values, target, atLeast, or } = row;
    const met = values.every((value, size) => !Number.isFinite(value) || meets(row, size) || (or && meets(or, size)));
    const bound = `${or && or === rows[at - 1] ? "or " : ""}${atLeast ? "≥" : "≤"} ${target}`;
    return [
      ...(title === rows[at - 1]?.title ? ["", ""] : [title, sizes.join("; ")]),
      ...[name, figure(values[0]), figure(values[1])],
      ...(target === undefined ? [] : [bound, met ? "Yes" : "No"]),
    ];
  });
  return table(["Work", "Sizes", "Figure", "Small", "Large", "Target", "Met"], cells, 3);
}
