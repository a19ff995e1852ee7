// Each `tidegate run` is a new sandbox, and a user's budget outlasts it.
import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { parseConnectTo } from "../../../cli/arguments.ts";
import { Cleanup } from "../../../cli/local/cleanup.ts";
import { startTemporaryGate } from "../../../cli/local/temporary-gate.ts";
import { createLog } from "../../../lib/log.ts";
import { folderWith } from "../../support/cli.ts";
import { policy, shop } from "../../support/gate.ts";
import { originAuthority, startOrigin } from "../../support/origin.ts";
import { through } from "./shop.ts";

const daily = (action, requests, per) => ({
  action,
  policy: "ALWAYS",
  rateLimit: { requests, perSeconds: 86_400, per },
});

async function setUp() {
  const origin = await startOrigin((_, response) => response.end("ok"));
  const resources = [...shop(), policy([daily("orders.read", 5, "User"), daily("files", 1, "Sandbox")])];
  const text = resources.map((any) => JSON.stringify(any)).join("\n---\n");
  const folder = folderWith({ "shop.yaml": text, "roots.pem": originAuthority.certificate });
  vi.stubEnv("XDG_STATE_HOME", folder);
  onTestFinished(() => void vi.unstubAllEnvs());
  async function run(more = {}) {
    const cleanup = new Cleanup();
    onTestFinished(() => cleanup.run());
    const { env } = await startTemporaryGate(
      {
        file: [join(folder, "shop.yaml")],
        upstreamCa: [join(folder, "roots.pem")],
        connectTo: [parseConnectTo(`api.shop.test:443:127.0.0.1:${origin.port}`)],
        ...more,
      },
      { env: {}, deciders: { present: async () => false, async attend() {} }, log: createLog({ write() {} }), cleanup },
    );
    const gate = { proxy: env.HTTPS_PROXY, caFile: env.SSL_CERT_FILE };
    const get = async (path) => (await through(gate, `https://api.shop.test/v1/${path}`)).status;
    return { get, end: () => cleanup.run() };
  }
  return { folder, run };
}

const passed = async (runs, count) =>
  (await Promise.all(Array.from({ length: count }, (_, at) => runs[at % runs.length].get("orders/1")))).filter(
    (status) => status === 200,
  ).length;

test("runs without a state folder share a user's budget, at once and later", async () => {
  const { folder, run } = await setUp();
  const runs = [await run(), await run()];
  for (const { get } of runs) expect([await get("files/a"), await get("files/a")]).toEqual([200, 429]);
  const counts = join(folder, "tidegate", "counts");
  expect(existsSync(counts)).toBe(false);
  expect(await passed(runs, 10)).toBe(5);
  for (const { end } of runs) await end();
  const later = await run();
  expect([await later.get("orders/1"), await later.get("files/a")]).toEqual([429, 200]);
  await later.end();

  const [file, ...others] = readdirSync(counts);
  writeFileSync(join(counts, file), "[{");
  expect([others, await (await run()).get("orders/1")]).toEqual([[], 503]);
});

test("with --state, the database opens for the first such count, and keeps it", async () => {
  const { folder, run } = await setUp();
  const state = join(folder, "state");
  const first = await run({ state });
  expect([await first.get("files/a"), readdirSync(state).includes("database")]).toEqual([200, false]);
  expect(await passed([first], 3)).toBe(3);
  await first.end();
  expect(await passed([await run({ state })], 3)).toBe(2);
});
