// The testbed's Docker engine, which `testbed exec` points DOCKER_HOST at.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, onTestFinished, vi } from "vitest";
import { SHORT_LIVED } from "../../support/cli.ts";
import { ADDRESS, ORIGIN_CA, STATE } from "./chart.ts";
import { run } from "./kubectl.ts";

export const IMAGE = "localhost/tidegate:test";
export const SOCKET = join(STATE, "docker.sock");
if (process.env.DOCKER_HOST !== `unix://${SOCKET}`) throw new Error("These tests need the testbed's Docker engine.");

export const TO_ORIGIN = ["api.shop.test", "mcp.crm.test"].map((host) => `--connect-to=${host}:443:${ADDRESS}:443`);

/** The words of `line` are split at spaces; the arguments after it are not. */
export const docker = async (line: string, ...more: string[]) =>
  (await run("docker", [...line.split(" "), ...more])).trim();

export const labelFlags = (labels: object) => Object.entries(labels).map(([key, value]) => `--label=${key}=${value}`);

/** Runs a container until the test ends. */
export async function startContainer(name: string, ...args: string[]) {
  onTestFinished(() => docker(`rm -f ${name}`).catch(() => {}));
  await docker(`run -d --name=${name}`, ...args);
  return docker(`inspect -f {{.NetworkSettings.IPAddress}} ${name}`);
}

/** `up --docker` on the engine's host, with the cluster examples, for a test file. */
export async function useDockerGate() {
  const [{ IPAM }] = JSON.parse(await docker("network inspect bridge"));
  const host = IPAM.Config[0].Subnet.replace(/0\/\d+$/, "1");
  const state = mkdtempSync(join(STATE, "gate-"));
  const trust = `${state}-trust`;
  const flags =
    `up --docker --json -f examples/cluster -f test/cluster/support/egress.yaml --listen=${host}:8080 --api-listen=127.0.0.1:0`.split(
      " ",
    );
  const folders = [`--state=${state}`, `--trust-dir=${trust}`, `--upstream-ca=${ORIGIN_CA}`];
  const child = spawn("node", [...SHORT_LIVED, "dist/cli/main.js", ...flags, ...folders, ...TO_ORIGIN], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  let log = "";
  child.stdout.on("data", (text) => (log += text));
  afterAll(async () => {
    if (child.kill()) await once(child, "exit");
    for (const folder of [state, trust]) rmSync(folder, { recursive: true, force: true });
  });
  await vi.waitUntil(() => log.includes('"ready"'), { timeout: 120_000 });
  const mount = `--volume=${trust}:/etc/tidegate:ro`;
  const rights =
    "--cap-drop=ALL --cap-add=NET_ADMIN --cap-add=SETUID --cap-add=SETGID --security-opt=no-new-privileges";
  return {
    host,
    state,
    mount,
    /** The rest of a `docker run` line, up to the sandbox's own command. */
    entering: [...rights.split(" "), mount, IMAGE, "tidegate", "enter", `--gate=${host}`],
  };
}
