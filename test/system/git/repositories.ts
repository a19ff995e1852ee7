// Real git on both sides: the client, and git http-backend behind a TLS origin.
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, onTestFinished } from "vitest";
import { forge, forgePolicy, fourRules } from "../../support/apps.ts";
import { gateAuthority, startGate } from "../../support/gate.ts";
import { startOrigin } from "../../support/origin.ts";
import { backend } from "./backend.ts";

export async function setUp({ http = "HTTP/1.1", format = "sha1", rules = fourRules() } = {}) {
  const root = await mkdtemp(join(tmpdir(), "tidegate-git-"));
  onTestFinished(() => rm(root, { recursive: true, force: true, maxRetries: 5 }));
  const origin = await startOrigin(backend(root), { streaming: true });
  const gate = await startGate([...forge(), forgePolicy(rules)], { origins: { "git.test": origin }, asks: true });
  await writeFile(join(root, "ca.pem"), gateAuthority.certificate);
  await writeFile(
    join(root, "config"),
    `[user]\nname=Ada\nemail=ada@example.com\n[core]\ncompression=0\n[init]\ndefaultBranch=main
[receive]\nadvertisePushOptions=true\n[http]\nversion=${http}\n`,
  );
  const env = {
    PATH: process.env.PATH,
    GIT_CONFIG_GLOBAL: join(root, "config"),
    https_proxy: `http://127.0.0.1:${gate.port}`,
    GIT_CEILING_DIRECTORIES: root,
    GIT_CONFIG_NOSYSTEM: "1",
    GIT_SSL_CAINFO: join(root, "ca.pem"),
    GIT_TERMINAL_PROMPT: "0",
  };
  const gitIn = (folder, ...args) => {
    const child = spawn("git", ["-C", join(root, folder), ...args], { env, detached: true });
    const stop = () => child.exitCode === null && child.signalCode === null && process.kill(-child.pid, "SIGKILL");
    onTestFinished(() => void stop());
    const done = Promise.all([once(child, "exit"), text(child.stdout), text(child.stderr)]);
    return Object.assign(
      done.then(([[status], out, err]) => ({ status, out: out.trim(), err })),
      { stop, stdin: child.stdin },
    );
  };
  const git = (...args) => gitIn("work", ...args);
  const server = (...args) => gitIn("acme/app.git", ...args);
  const commit = async (bytes = 16) => {
    await writeFile(join(root, "work", "data"), randomBytes(bytes));
    await git("add", ".");
    await git("commit", "-m", "Change the data");
    return (await git("rev-parse", "HEAD")).out;
  };
  await gitIn("", "init", "--bare", `--object-format=${format}`, "acme/app.git");
  await gitIn("", "init", `--object-format=${format}`, "work");
  const first = await commit();
  await git("push", join(root, "acme/app.git"), "main");
  await git("remote", "add", "origin", "https://git.test/acme/app.git");
  const refs = async () =>
    Object.fromEntries(
      (await server("for-each-ref", "--format=%(refname:short) %(objectname)")).out
        .split("\n")
        .map((line) => line.split(" ")),
    );
  const pending = async () => {
    await expect.poll(() => gate.approvals("pending")).toHaveLength(1);
    return (await gate.approvals("pending"))[0];
  };
  return { root, gate, origin, gitIn, git, server, commit, first, refs, pending };
}
