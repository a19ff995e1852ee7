import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";
import { BaseSequencer } from "vitest/node";

/** The cluster suite begins with the released version, which this file upgrades. */
class UpgradeFirst extends BaseSequencer {
  async sort(files) {
    const isLater = ({ moduleId }) => !moduleId.endsWith("test/cluster/platform-team.test.ts");
    return (await super.sort(files)).sort((one, other) => isLater(one) - isLater(other));
  }
}

const project = (name, options) => ({
  test: {
    name,
    include: [`test/${name}/**/*.test.ts`],
    testTimeout: 120_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 30_000, interval: 20 } },
    // No test mocks a module, and loading the modules and PGlite again for each file took a third of the time.
    isolate: false,
    execArgv: ["--liftoff-only"],
    ...options,
  },
});

export default defineConfig({
  test: {
    // Most tests wait for a socket or a process, and the default leaves a two-core machine with one worker.
    maxWorkers: availableParallelism() + 1,
    sequence: { sequencer: UpgradeFirst },
    projects: [
      project("local"),
      project("system"),
      project("vendors"),
      project("agents", { testTimeout: 300_000, expect: { poll: { timeout: 200_000, interval: 200 } } }),
      project("faults", { testTimeout: 300_000, hookTimeout: 300_000, expect: { poll: { timeout: 120_000 } } }),
      project("soak", { include: ["test/faults/soak.ts"], hookTimeout: 300_000 }),
      project("cluster", {
        globalSetup: ["test/cluster/support/setup.ts"],
        fileParallelism: false,
        // A third of the work of each of the many short runs of kubectl.
        env: { GOGC: "off", GOMAXPROCS: "1" },
        testTimeout: 300_000,
        hookTimeout: 420_000,
        expect: { poll: { timeout: 60_000, interval: 400 } },
      }),
    ],
  },
});
