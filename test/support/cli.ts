// Runs the built binary, as a user does.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished } from "vitest";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const BINARY = join(ROOT, "dist/cli/main.js");
/** Validating and optimizing all of PGlite's WebAssembly is a third of the work of a process that lives for seconds. */
export const SHORT_LIVED = ["--liftoff-only", "--wasm-lazy-validation"];
export const FREE_PORTS = ["--listen", "127.0.0.1:0", "--api-listen", "127.0.0.1:0"];

/** A folder with these files, removed when the test ends. */
export function folderWith(files = {}) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "tidegate-test-")));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

/** Starts the binary in a session of its own, so that it has no terminal even when the tests do. */
export function startTidegate(args, { cwd, env = {}, input = "", binary = BINARY } = {}) {
  const child = spawn(process.execPath, [...SHORT_LIVED, binary, ...args], {
    cwd,
    env: { PATH: process.env.PATH, ...env },
    detached: true,
  });
  const running = { child, stdout: "", stderr: "", status: undefined };
  child.stdin.on("error", () => {}).end(input);
  for (const stream of ["stdout", "stderr"]) {
    child[stream].setEncoding("utf8").on("data", (text) => {
      running[stream] += text;
    });
  }
  running.ended = once(child, "close").then(([code, signal]) => Object.assign(running, { status: code ?? signal }));
  running.stop = (signal = "SIGTERM") => {
    child.kill(signal);
    return running.ended;
  };
  onTestFinished(async () => {
    if (running.status === undefined) process.kill(-child.pid, "SIGKILL");
    await running.ended;
  });
  return running;
}

/** Runs the binary to its end. */
export const tidegate = (args, options) => startTidegate(args, options).ended;

const jsonLines = (text) =>
  text
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));

/** Starts `up --json` on free ports, and waits for its ready line. */
export async function startUp(args, options) {
  const running = startTidegate(["up", "--json", ...FREE_PORTS, ...args], options);
  await expect
    .poll(() => running.stdout.includes("\n") || running.status !== undefined, { timeout: 50_000 })
    .toBe(true);
  if (running.status !== undefined) throw new Error(`up ended with ${running.status}: ${running.stderr}`);
  const [ready] = jsonLines(running.stdout);
  return Object.assign(running, {
    ready,
    events: (event) => jsonLines(running.stdout).filter((line) => line.event === event),
    api: (path, init) => callApi(ready, path, init),
  });
}

/** Calls the API that a ready line names, as its admin. */
export async function callApi({ api, tokenFile }, path, body) {
  const headers = { authorization: `Bearer ${readFileSync(tokenFile, "utf8").trim()}` };
  const response = await fetch(`${api}/v1/namespaces/${path}`, {
    headers: body ? { ...headers, "content-type": "application/json" } : headers,
    ...(body && { method: "POST", body: JSON.stringify(body) }),
  });
  return { status: response.status, body: await response.json() };
}
