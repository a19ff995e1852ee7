// npm run bench:scale: what grows with the size of a cluster. docs/explanation/performance.md has the method.
import { Command, InvalidArgumentError } from "commander";
import { OPEN_ISSUE, READ_PULL } from "./calls.ts";
import { isTrial, positive, someOf } from "./options.ts";
import { startOrigin } from "./origin.ts";
import { memoryMiB } from "./processes.ts";
import { describeSetting, saveResult } from "./results.ts";
import { ARRIVALS, measureCrowd } from "./scale/crowd.ts";
import { countRecompiles, measurePolicyChange } from "./scale/policy-change.ts";
import { measureRequestCost, type Pace, type Site } from "./scale/request-cost.ts";
import { type AtSize, type ScaleResult, scaleTable } from "./scale/tables.ts";
import { APPS_PER_NAMESPACE, createWorld, grow, SANDBOXES_PER_NAMESPACE, serve } from "./scale/world.ts";

function parseSizes(text: string): number[] {
  const sizes = text.split(",").map(positive);
  if (sizes.every((size) => size % SANDBOXES_PER_NAMESPACE === 0)) return sizes.sort((a, b) => a - b);
  throw new InvalidArgumentError(`Write multiples of ${SANDBOXES_PER_NAMESPACE}.`);
}

const command = new Command("npm run bench:scale --")
  .option("--sizes <counts>", "how many sandboxes; everything else is in proportion", parseSizes, [1000, 10_000])
  .option("--parts <names>", "what to measure", ...someOf(["cost", "change", "crowd"]))
  .option("--rounds <count>", "how often a request's cost is measured", positive, 3)
  .option("--seconds <seconds>", "the length of each of those runs", positive, 2)
  .option("--warm-up <seconds>", "the length of the first run, which does not count", positive, 6)
  .option("--profile", "write CPU profiles of the data plane, under load and during the decisions")
  .parse();
const { sizes, parts, ...pace } = command.opts<Pace & { sizes: number[]; parts: string[] }>();

const { rounds, seconds } = pace;
const result: ScaleResult = { ...describeSetting(), node: process.versions.node, rounds, seconds, sizes: [] };
const origin = await startOrigin([READ_PULL, OPEN_ISSUE], ARRIVALS);
const world = await createWorld(origin);
const tiny = parts.includes("cost") ? await createWorld(origin) : undefined;
if (tiny) await grow(tiny, 1);

async function step<T>(what: string, work: () => Promise<T>): Promise<T> {
  const started = performance.now();
  const outcome = await work();
  console.error(`${what}: ${Math.round((performance.now() - started) / 1000)} s ${JSON.stringify(outcome) ?? ""}`);
  return outcome;
}

async function retire({ world, plane }: Site): Promise<void> {
  await plane.role.kill();
  await world.rig.remove(plane.role.pod);
}

for (const size of sizes) {
  await step(`${size} sandboxes`, () => grow(world, size));
  // Both data planes are new for each size, so that neither has a longer past.
  const site = { world, plane: await serve(world) };
  const at: AtSize = {
    sandboxes: size,
    namespaces: world.tokens.size,
    apps: world.tokens.size * APPS_PER_NAMESPACE,
    startSeconds: site.plane.startSeconds,
    restingMiB: memoryMiB(site.plane.pid, "VmRSS"),
    operatorMiB: memoryMiB(world.rig.part("operator-0").pid as number, "VmRSS"),
  };
  if (tiny) {
    const small = { world: tiny, plane: await serve(tiny) };
    at.cost = await step("cost", () => measureRequestCost(small, site, pace));
    await retire(small);
  }
  if (parts.includes("change")) at.change = await step("change", () => measurePolicyChange(site));
  if (parts.includes("crowd")) at.crowd = await step("crowd", () => measureCrowd(site, pace.profile));
  if (parts.includes("change")) at.recompiled = await step("recompiles", () => countRecompiles(site));
  result.sizes.push(at);
  await retire(site);
}

const file = saveResult(isTrial(command) ? "scale-trial.json" : "scale.json", result);
console.log(`\n${scaleTable(result)}\n\nWritten to ${file}`);
process.exit();
