// One `tidegate run` for a whole file. Its command prints its environment and waits, and each client gets just that.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { BINARY, ROOT } from "../../support/cli.ts";
import { originAuthority } from "../../support/origin.ts";

const HOLD = "console.log(JSON.stringify(process.env)); process.stdin.resume()";

export async function startRun({ egress, detours, entries }) {
  const home = mkdtempSync(join(tmpdir(), "tidegate-clients-"));
  const policy = {
    apiVersion: "tidegate.dev/v1alpha1",
    kind: "EgressPolicy",
    metadata: { name: "only" },
    spec: egress,
  };
  writeFileSync(join(home, "egress.json"), JSON.stringify(policy));
  writeFileSync(join(home, "roots.pem"), originAuthority.certificate);
  const flags = ["-f", "egress.json", "--upstream-ca", "roots.pem", "--state", "state", "--api-listen", "127.0.0.1:0"];
  flags.push("--json", ...detours.flatMap((detour) => ["--connect-to", detour]));
  const child = spawn(process.execPath, [BINARY, "run", "--no-sandbox", ...flags, "--", process.execPath, "-e", HOLD], {
    cwd: home,
    env: { PATH: process.env.PATH, HOME: home },
  });
  const log = [];
  createInterface(child.stderr).on("line", (line) => log.push(line));
  const closed = once(child, "close");
  const [printed] = await Promise.race([once(createInterface(child.stdout), "line"), closed]);
  if (typeof printed !== "string") throw new Error(`run ended: ${log.join("\n")}`);
  const env = JSON.parse(printed);

  const { api, tokenFile } = JSON.parse(readFileSync(join(home, "state/ready.json"), "utf8"));
  const written = await fetch(`${api}/v1/namespaces/default/sandboxes/local/inject`, {
    method: "PUT",
    headers: { authorization: `Bearer ${readFileSync(tokenFile, "utf8").trim()}`, "content-type": "application/json" },
    body: JSON.stringify(entries),
  });
  if (!written.ok) throw new Error(await written.text());

  async function exec(command, args, options = {}) {
    const settings = { cwd: home, ...options, env: { ...env, ...options.env } };
    return (await promisify(execFile)(command, args, settings)).stdout;
  }
  return {
    home,
    env,
    exec,
    /** Runs a CommonJS script that can load the project's packages, and parses what it prints. */
    node: async (script, ...args) => JSON.parse(await exec(process.execPath, ["-e", script, ...args], { cwd: ROOT })),
    records: () => log.map((line) => JSON.parse(line)).filter(({ event }) => event?.startsWith("egress_")),
    async stop() {
      child.stdin.end();
      await closed;
      rmSync(home, { recursive: true, force: true });
    },
  };
}
