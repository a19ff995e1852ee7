// Steady mixed traffic with no faults, while sandboxes come and go. Memory and descriptors must stay flat.
import { readdirSync, statSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { until } from "../support/rig/part.ts";
import { now } from "./ledger.ts";
import { startPeople } from "./people.ts";
import { PROMISES } from "./promises.ts";
import { startTraffic } from "./traffic.ts";
import { report, startWorld } from "./world.ts";

const MINUTES = Number(process.env.SOAK_MINUTES ?? 20);
const SAMPLES = 40;
const MIB = 2 ** 20;

/** How much each may grow from the second quarter of the run to the last. The first is for warming up. */
const GROWTH = { heap: 3, rss: 25, descriptors: 12 };

async function sample(role) {
  const { size } = statSync(role.log);
  role.signal("SIGUSR2");
  const [line] = await until(`${role.id}'s memory`, () => /\{"event":"memory".*\}/.exec(role.output(size)));
  const { heapUsed, external, rss } = JSON.parse(line);
  return { heap: (heapUsed + external) / MIB, rss: rss / MIB, descriptors: readdirSync(`/proc/${role.pid}/fd`).length };
}

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

test(`memory and descriptors stay flat for ${MINUTES} minutes`, { timeout: (MINUTES + 10) * 60_000 }, async () => {
  const world = await startWorld({
    nodeFlags: ["--expose-gc", `--import=${new URL("memory-probe.js", import.meta.url)}`],
  });
  onTestFinished(world.stop);
  const { roles, ledger } = world;
  const people = startPeople(world, 500);
  const stopTraffic = startTraffic(world, people, 2);
  const [samples, startedAt] = [[], now()];
  while (samples.length < SAMPLES) {
    await setTimeout(Math.max(0, startedAt + ((samples.length + 1) * MINUTES * 60_000) / SAMPLES - now()));
    samples.push(await Promise.all(roles.map(sample)));
  }
  await stopTraffic();
  await people.stop();
  await world.collect();

  const sandboxes = new Set(ledger.attempts.map(({ tenant, sandbox }) => `${tenant}/${sandbox}`)).size;
  report(
    `${MINUTES} minutes: ${ledger.attempts.length} requests, ${ledger.cards.length} approvals, ${ledger.writes.length} changes, ${sandboxes} sandboxes\n`,
  );
  report("| Process | Heap after GC, MiB | RSS, MiB | Descriptors |\n| --- | --- | --- | --- |");
  for (const [index, { id }] of roles.entries()) {
    const cells = Object.entries(GROWTH).map(([figure, allowed]) => {
      const quarter = (which) => samples.slice((which * SAMPLES) / 4, ((which + 1) * SAMPLES) / 4);
      const [early, late] = [1, 3].map((which) => median(quarter(which).map((all) => all[index][figure])));
      expect.soft(late - early, `the growth of ${id}'s ${figure}`).toBeLessThanOrEqual(allowed);
      return [early, late].map((value) => value.toFixed(figure === "heap" ? 1 : 0)).join(" → ");
    });
    report(`| ${[id, ...cells].join(" | ")} |`);
  }
  for (const [promise, breaches] of Object.entries(PROMISES))
    expect([...breaches(ledger)].slice(0, 20), promise).toEqual([]);
});
