// npm run bench: Tidegate beside other intercepting proxies. docs/explanation/performance.md has the method.
import { resolve } from "node:path";
import { setTimeout } from "node:timers/promises";
import { Command } from "commander";
import { createInspector, type Inspector } from "./inspector.ts";
import { type Engine, type Measured, measure } from "./measure.ts";
import { isTrial, positive, someOf } from "./options.ts";
import { startOrigin } from "./origin.ts";
import { runtimeAt, startFloor, startHttpMitmProxy, startMitmproxy, startSquid } from "./peers.ts";
import { describeSetting, figure, saveResult } from "./results.ts";
import { measureCommands } from "./speed/commands.ts";
import { GENERATORS, WITH_LEAD_IN } from "./speed/generators.ts";
import { startStage } from "./speed/stage.ts";
import { labelOf, type Series, type SpeedResult, workTables } from "./speed/tables.ts";
import { PLAIN, targetTable } from "./speed/targets.ts";
import { type Case, WORKS, type Work } from "./speed/works.ts";
import { startDataPlane } from "./tidegate.ts";

const ENGINES = ["tidegate", "squid", "floor", "http-mitm-proxy", "mitmproxy"];
/** For each request of a kept-alive run. */
const MAX_NEW_CONNECTIONS = 0.005;
const runtimes = new Map(["node", process.execPath].map(runtimeAt).map((node) => [String(node.major), node]));

const command = new Command("npm run bench --")
  .option("--engines <names>", "the proxies", ...someOf(ENGINES))
  .option("--works <names>", "the kinds of load", ...someOf([...Object.keys(WORKS), "commands"]))
  .option("--node <majors>", "Node 24, and the one on the PATH", ...someOf([...runtimes.keys()].sort().reverse()))
  .option("--rounds <count>", "how often each proxy gets each work", positive, 3)
  .option("--seconds <seconds>", "the length of most runs", positive, 1)
  .option("--warm-up <seconds>", "the length of a Node's first run, which does not count", positive, 20)
  .option("--baseline <folder>", "also run the data plane of another build's dist/, to compare")
  .option("--node-flags <flags>", "more flags for our data plane's Node, with spaces between them")
  .option("--profile", "after the rounds, write a CPU profile of our data plane at each work")
  .parse();
const options = command.opts<{
  engines: string[];
  works: string[];
  node: string[];
  rounds: number;
  seconds: number;
  warmUp: number;
  baseline?: string;
  nodeFlags?: string;
  profile?: boolean;
}>();
const { rounds, seconds } = options;
const nodes = options.node.flatMap((major) => runtimes.get(major) ?? []).sort((a, b) => b.major - a.major);
const picked = Object.entries(WORKS).filter(([name]) => options.works.includes(name));
const KEPT = WORKS.kept as Work;

function casesOf({ sizes }: Work): [size: string, Case][] {
  return Object.entries(sizes).map(([size, make]) => {
    const made = make();
    return [size, "call" in made ? made : { call: made }];
  });
}

const setting = describeSetting();
const commands = options.works.includes("commands") ? await measureCommands(rounds, seconds) : [];
const cases = new Map([KEPT, ...picked.map(([, work]) => work)].map((work) => [work, casesOf(work)]));
const origin = await startOrigin([...cases.values()].flat().map(([, { call }]) => call));
const wanted = picked.length > 0 ? options.engines : [];
const stage = wanted.includes("tidegate") ? await startStage([...cases.keys()]) : undefined;
const inspectors = new Map<Engine, Inspector>();

async function startOurs(): Promise<Engine[]> {
  if (!stage) return [];
  const engines: Engine[] = [];
  for (const node of nodes) {
    const inspector = options.profile ? createInspector() : undefined;
    const nodeFlags = [...(options.nodeFlags?.split(" ") ?? []), ...(inspector ? [inspector.flag] : [])];
    const engine = await startDataPlane(stage.cluster, origin, node, { nodeFlags });
    if (inspector) inspectors.set(engine, inspector);
    engines.push(engine);
    if (!options.baseline) continue;
    const baseline = await startDataPlane(stage.cluster, origin, node, { dist: resolve(options.baseline) });
    engines.push({ ...baseline, name: "Baseline" });
  }
  await stage.cluster.rig.serve(...stage.manifests);
  return engines;
}

const starters: Record<string, () => Promise<Engine | Engine[]>> = {
  tidegate: startOurs,
  squid: () => startSquid(origin),
  floor: () => Promise.all(nodes.map((node) => startFloor(origin, node))),
  "http-mitm-proxy": () => Promise.all(nodes.slice(0, 1).map((node) => startHttpMitmProxy(origin, node))),
  mitmproxy: () => startMitmproxy(origin),
};
const engines = (await Promise.all(wanted.map((name) => starters[name]?.() ?? []))).flat();

/** What one engine does in each round, and where its runs go. */
interface Cell {
  engine: Engine;
  work: Work;
  one: Case;
  series: Series;
}

const isOurs = ({ watchRecords }: Engine): boolean => watchRecords !== undefined;

function cellsOf(name: string, work: Work): Cell[] {
  const plains = cases.get(KEPT) ?? [];
  return (cases.get(work) ?? []).flatMap(([size, one], index) =>
    engines.flatMap((engine) => {
      const { version, node } = engine;
      const isNewest = (node ?? nodes[0]?.major) === nodes[0]?.major;
      if (size !== work.compareAll && !(isNewest && (isOurs(engine) || work.peers?.includes(engine.name)))) return [];
      const series = (label: string): Series => ({ name: label, version, node, work: name, size, runs: [] });
      const cell = { engine, work, one, series: series(engine.name) };
      // The plain request runs in the same rounds, since a machine's speed drifts. A large size needs one of its own.
      const plain = plains.find(([label], at) => label === size || at + index === 0)?.[1];
      if (!plain || engine.name !== "Tidegate" || !(work.targets.plain ?? work.targets.plainWithDatabase))
        return [cell];
      return [cell, { engine, work: { ...KEPT, length: work.length }, one: plain, series: series(PLAIN) }];
    }),
  );
}

async function run({ engine, work, one, series }: Cell, length: number): Promise<Measured & { steady: boolean }> {
  const { call, connections = work.connections, freshHosts = 0, pauseSeconds } = one;
  const hosts = origin.addHosts(freshHosts);
  const load = { proxy: engine, origin, call, connections, seconds: length, hosts };
  const records = { host: call.host, word: work.logged ?? "injected" };
  const sendOne = (): Promise<unknown> =>
    measure(engine, origin, () => GENERATORS.once(load), 0, { ...records, word: "injected" });
  process.stderr.write(`  ${series.size}, ${labelOf(series)}: `);
  const undo = isOurs(engine) ? await stage?.set(work, one, hosts, sendOne) : undefined;
  if (pauseSeconds) await sendOne().then(() => setTimeout(pauseSeconds * 1000));
  const leadIn = WITH_LEAD_IN.includes(work.generator) ? length / 4 : 0;
  const measured = await measure(engine, origin, () => GENERATORS[work.generator](load), leadIn, records);
  await undo?.();
  const steady = !leadIn || measured.clientConnections < MAX_NEW_CONNECTIONS;
  const caveat = steady ? "" : `, but ${figure(measured.clientConnections * 100)} new connections in 100 requests`;
  console.error(`${figure(measured.cpuMicros)} µs, ${figure(measured.perSecond)}/s${caveat}`);
  return { ...measured, steady };
}

/** A crowded machine can draw the opening of connections out. A trial only says so. */
async function steadyRun(cell: Cell, length: number): Promise<Measured> {
  for (const factor of [1, 2, 4, 8]) {
    const { steady, ...measured } = await run(cell, length * factor);
    if (steady || isTrial(command)) return measured;
  }
  throw new Error(`${labelOf(cell.engine)} does not keep its connections alive, or the machine is too busy.`);
}

const warm = new Set<Engine>();
const series: Series[] = [];
for (const [name, work] of picked) {
  const cells = cellsOf(name, work);
  const length = seconds * (work.length ?? 1);
  console.error(`${name}, after ${Math.round(process.uptime())} s`);
  for (const cell of length ? cells : []) {
    // Only a compiler needs a long one, and each work has code of its own in the gate.
    const isCold = cell.engine.node && !warm.has(cell.engine);
    const usual = isOurs(cell.engine) && cell.work === work ? options.warmUp / 8 : Math.min(length, options.warmUp);
    cell.series.warmUp = await run(cell, isCold ? options.warmUp : usual);
    warm.add(cell.engine);
  }
  for (let round = 1; round <= (length ? rounds : 1); round++) {
    console.error(` Round ${round}`);
    // Back and forth, so that a machine that drifts favours nobody.
    for (const cell of round % 2 ? cells.toReversed() : cells) cell.series.runs.push(await steadyRun(cell, length));
  }
  for (const cell of cells.filter((cell) => cell.work === work && length > 0)) {
    const file = `${name}-${cell.series.size.replace(/\W/g, "")}-node-${cell.engine.node}`;
    await inspectors.get(cell.engine)?.profile(file, () => run(cell, length));
  }
  series.push(...cells.map((cell) => cell.series));
}

const versions = nodes.map(({ version }) => version);
const result: SpeedResult = { ...setting, rounds, seconds, nodes: versions, series, commands };
const file = saveResult(isTrial(command) ? "speed-trial.json" : "speed.json", result);
console.log(`\n${workTables(result)}\n\n${targetTable(result)}\n\nWritten to ${file}`);
process.exit();
