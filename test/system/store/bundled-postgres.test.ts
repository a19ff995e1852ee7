// The chart's start script, as the first process of a PID namespace, which is how a container runs it.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";

const VERSIONS = "/usr/lib/postgresql";
const READY = "ready to accept connections";

test("the bundled PostgreSQL starts again after it was killed", async () => {
  const folder = mkdtempSync(join(tmpdir(), "tidegate-bundled-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  const template = readFileSync("charts/tidegate/templates/postgres.yaml", "utf8");
  const script = /- \|\n(.*exec postgres) -h/s.exec(template)[1];
  const PATH = [...readdirSync(VERSIONS).map((version) => join(VERSIONS, version, "bin")), process.env.PATH].join(":");

  async function startAndKill() {
    const container = "--map-user=postgres --map-group=postgres --pid --fork --kill-child sh -ec";
    const child = spawn("unshare", [...container.split(" "), `${script} -h '' -k ${folder}`], {
      cwd: folder,
      env: { PATH, PGDATA: join(folder, "postgres"), PASSWORD: "secret" },
      stdio: ["ignore", "ignore", "pipe"],
    });
    const closed = once(child, "close");
    let log = "";
    for await (const chunk of child.stderr) {
      const wasReady = log.includes(READY);
      log += chunk;
      if (wasReady || !log.includes(READY)) continue;
      process.kill(
        Number.parseInt(readFileSync(`/proc/${child.pid}/task/${child.pid}/children`, "utf8"), 10),
        "SIGKILL",
      );
    }
    await closed;
    return log;
  }

  expect(await startAndKill()).toContain(READY);
  expect(await startAndKill()).toMatch(new RegExp(`automatic recovery.*${READY}`, "s"));
});
