// npm run bench: Tidegate beside other intercepting proxies. docs/explanation/performance.md has the method.
import { resolve } from "node:path";
import { Command } from "commander";
import { createInspector, type Inspector } from "./inspector.ts";
import { sendLoad } from "./load.ts";
import { type Engine, measure } from "./measure.ts";
import { isTrial, positive, someOf } from "./options.ts";
import { startOrigin } from "./origin.ts";
import { runtimeAt, startHttpMitmProxy, startMitmproxy, startRelay, startSquid } from "./peers.ts";
import { describeSetting, figure, saveResult } from "./results.ts";
import { labelOf, OWN_TARGETS, ratioTable, type Series, type SpeedResult, workTables } from "./speed-tables.ts";
import { budgetIn, EGRESS, githubIn, historyIn, mcpServerIn, startCluster, startDataPlane } from "./tidegate.ts";
import { WORKS, type WorkName } from "./works.ts";

const ENGINES = ["tidegate", "squid", "relay", "http-mitm-proxy", "mitmproxy"];
/** For each request of a kept-alive run. */
const MAX_NEW_CONNECTIONS = 0.005;
const runtimes = new Map(["node", process.execPath].map(runtimeAt).map((node) => [String(node.major), node]));

const command = new Command("npm run bench --")
  .option("--engines <names>", "the proxies", ...someOf(ENGINES))
  .option("--works <names>", "the kinds of load", ...someOf(Object.keys(WORKS)))
  .option("--node <majors>", "Node 24, and the one on the PATH", ...someOf([...runtimes.keys()].sort().reverse()))
  .option("--rounds <count>", "how often each proxy gets each work", positive, 3)
  .option("--seconds <seconds>", "the length of a run", positive, 4)
  .option("--warm-up <seconds>", "the length of the first run, which does not count", positive, 12)
  .option("--baseline <folder>", "also run the data plane of another build's dist/, to compare")
  .option("--node-flags <flags>", "more flags for our data plane's Node, with spaces between them")
  .option("--profile", "after the rounds, write a CPU profile of our data plane at each work")
  .parse();
const options = command.opts<{
  engines: string[];
  works: WorkName[];
  node: string[];
  rounds: number;
  seconds: number;
  warmUp: number;
  baseline?: string;
  nodeFlags?: string;
  profile?: boolean;
}>();
const { works, rounds, seconds } = options;
const nodes = options.node.flatMap((major) => runtimes.get(major) ?? []);

const setting = describeSetting();
const origin = await startOrigin(works.map((work) => WORKS[work].call));
const inspectors = new Map<Engine, Inspector>();

async function startOurs(): Promise<Engine[]> {
  const cluster = await startCluster();
  await cluster.rig.addTenant("team");
  await cluster.rig.addSandbox({ namespace: "team", name: "agent", user: "ada@example.com", address: "127.0.0.1" });
  const engines: Engine[] = [];
  const resources = [EGRESS, ...githubIn("team"), ...mcpServerIn("team"), ...budgetIn("team")];
  await cluster.rig.apply(...resources);
  for (const node of nodes) {
    const inspector = options.profile ? createInspector() : undefined;
    const nodeFlags = [...(options.nodeFlags?.split(" ") ?? []), ...(inspector ? [inspector.flag] : [])];
    const engine = await startDataPlane(cluster, origin, node, { nodeFlags });
    if (inspector) inspectors.set(engine, inspector);
    engines.push(engine);
    if (!options.baseline) continue;
    const baseline = await startDataPlane(cluster, origin, node, { dist: resolve(options.baseline) });
    engines.push({ ...baseline, name: "Baseline" });
  }
  await cluster.rig.serve(...resources);
  const setHistory = historyIn(cluster, "team");
  for (const engine of engines) engine.prepare = (work) => setHistory(work === "history");
  return engines;
}

const starters: Record<string, () => Promise<Engine | Engine[]>> = {
  tidegate: startOurs,
  squid: () => startSquid(origin),
  relay: () => Promise.all(nodes.map((node) => startRelay(origin, node))),
  "http-mitm-proxy": () => Promise.all(nodes.map((node) => startHttpMitmProxy(origin, node))),
  mitmproxy: () => startMitmproxy(origin),
};
const engines = (await Promise.all(options.engines.map((name) => starters[name]?.() ?? []))).flat();

// No peer reads MCP, so one of them is enough to show what carrying the same bytes costs.
const takes = ({ name }: Engine, work: WorkName): boolean =>
  work === "mcp" ? !name.includes("mitm") && name !== "Bare relay" : !(work in OWN_TARGETS) || name === "Tidegate";
const cells = works.flatMap((work) =>
  engines.filter((engine) => takes(engine, work)).map((engine) => ({ engine, work, runs: [] as Series["runs"] })),
);

type Run = Series["runs"][number];

async function run(engine: Engine, name: WorkName, length: number): Promise<Run & { steady: boolean }> {
  const work = WORKS[name];
  await engine.prepare?.(name);
  // At first hey opens several times as many connections as it keeps.
  const leadIn = work.keepAlive && work.connections > 1 ? length / 4 : 0;
  process.stderr.write(`  ${name}, ${labelOf(engine)}: `);
  const measured = await measure(engine, origin, () => sendLoad(engine, work, length), leadIn);
  const steady = !leadIn || measured.clientConnections < MAX_NEW_CONNECTIONS;
  const caveat = steady ? "" : `, but ${figure(measured.clientConnections * 100)} new connections in 100 requests`;
  console.error(`${figure(measured.cpuMicros)} µs, ${figure(measured.perSecond)}/s${caveat}`);
  return { ...measured, steady };
}

/** A crowded machine can draw the opening of connections out. A trial only says so. */
async function steadyRun(engine: Engine, work: WorkName): Promise<Run> {
  for (const factor of [1, 2, 4]) {
    const { steady, ...measured } = await run(engine, work, seconds * factor);
    if (steady || isTrial(command)) return measured;
  }
  throw new Error(`${labelOf(engine)} does not keep its connections alive, or the machine is too busy.`);
}

console.error("Warm-up");
// Only a compiler needs the whole of it.
for (const { engine, work } of cells)
  await run(engine, work, options.warmUp / (engine.node && work !== "download" ? 1 : 4));
for (let round = 1; round <= rounds; round++) {
  console.error(`Round ${round}`);
  // Back and forth, so that a machine that drifts favours nobody.
  for (const { engine, work, runs } of round % 2 ? cells.toReversed() : cells) runs.push(await steadyRun(engine, work));
}

for (const { engine, work } of cells)
  await inspectors.get(engine)?.profile(`${work}-node-${engine.node}`, () => run(engine, work, seconds));

const series = cells.map(({ engine: { name, version, node }, ...rest }) => ({ name, version, node, ...rest }));
const result: SpeedResult = { ...setting, rounds, seconds, nodes: nodes.map(({ version }) => version), series };
const file = saveResult(isTrial(command) ? "speed-trial.json" : "speed.json", result);
console.log(`\n${workTables(result)}\n\n${ratioTable(result)}\n\nWritten to ${file}`);
process.exit();
