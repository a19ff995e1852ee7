// The chart's start script, as the first process of a PID namespace, which is how a container runs it.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import pg from "pg";
import { expect, test } from "vitest";
import { folderWith } from "../../support/cli.ts";
import { originLeaf } from "../../support/origin.ts";
import { freePort } from "../../support/rig/part.ts";

const VERSIONS = "/usr/lib/postgresql";
const READY = "ready to accept connections";

test("the bundled PostgreSQL starts again after it was killed, and needs TLS unless 0.1.0 ran last", async () => {
  const folder = folderWith({ "tls.crt": originLeaf.cert, "tls.key": originLeaf.key });
  chmodSync(join(folder, "tls.key"), 0o600);
  const port = await freePort("127.0.0.1");
  const script = /- \|\n(.*exec postgres .*?)\n/s
    .exec(readFileSync("charts/tidegate/templates/postgres.yaml", "utf8"))[1]
    .replace("-h '*' -k /tmp", `-h 127.0.0.1 -p ${port} -k ''`)
    .replaceAll("/tls/", `${folder}/`);
  const PATH = [...readdirSync(VERSIONS).map((version) => join(VERSIONS, version, "bin")), process.env.PATH].join(":");

  async function admits(ssl) {
    const client = new pg.Client({ host: "127.0.0.1", port, user: "tidegate", password: "secret", ssl });
    const outcome = await client.connect().then(
      () => true,
      ({ code }) => code,
    );
    await client.end();
    return outcome;
  }

  async function startAndKill(lines = script) {
    const container = "--map-user=postgres --map-group=postgres --pid --fork --kill-child sh -ec";
    const child = spawn("unshare", [...container.split(" "), lines], {
      cwd: folder,
      env: { PATH, PGDATA: join(folder, "postgres"), PASSWORD: "secret" },
      stdio: ["ignore", "ignore", "pipe"],
    });
    const closed = once(child, "close");
    const seen = { log: "" };
    for await (const chunk of child.stderr) {
      const wasReady = seen.log.includes(READY);
      seen.log += chunk;
      if (wasReady || !seen.log.includes(READY)) continue;
      Object.assign(seen, { plain: await admits(false), tls: await admits({ rejectUnauthorized: false }) });
      process.kill(
        Number.parseInt(readFileSync(`/proc/${child.pid}/task/${child.pid}/children`, "utf8"), 10),
        "SIGKILL",
      );
    }
    await closed;
    return seen;
  }

  const onlyTls = { plain: "28000", tls: true };
  expect(await startAndKill()).toMatchObject(onlyTls);
  // As 0.1.0 starts it.
  expect((await startAndKill(script.replace(/ -c hba_file.*/, ""))).log).toContain(READY);
  expect(await startAndKill()).toMatchObject({ plain: true, tls: true });
  expect(await startAndKill()).toMatchObject({ ...onlyTls, log: expect.stringContaining("automatic recovery") });
});
