// A user who is not root, with a home and a project that the test has made.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { shellQuoted } from "../../../cli/local/clients/environment.ts";
import { folderWith, ROOT, SHORT_LIVED } from "../../support/cli.ts";

const isRoot = process.getuid() === 0;
const UID = 54321;
const GITCONFIG = `[user]\nname = Ada \\"A\\" Example\nemail = ada@example.com
[init]\ndefaultBranch = main\n[protocol "file"]\nallow = always\n`;

export const RULES = "{apiVersion: v1, kind: Namespace, metadata: {name: default}}\n";

/** `files` are relative to the home, which holds the `project` and an empty folder of manifests, `rules`. */
export function newUser(files = {}) {
  const root = folderWith();
  const [home, project, tmp] = ["home", "home/project", "tmp"].map((name) => join(root, name));
  const installed = isRoot ? join(root, "installed") : ROOT;
  for (const folder of [project, tmp, installed, join(home, "rules")]) mkdirSync(folder, { recursive: true });
  for (const [name, text] of Object.entries({ ".gitconfig": GITCONFIG, ...files })) {
    mkdirSync(dirname(join(home, name)), { recursive: true });
    writeFileSync(join(home, name), text, { mode: `${text}`.startsWith("#!") ? 0o755 : 0o644 });
  }
  /** Hands over what the test has made since. */
  const own = () => isRoot && execFileSync("chown", ["-hR", `${UID}:${UID}`, root]);
  own();
  // The checkout may lie in a folder that only root can enter.
  const dropRoot = `mount --bind "$1" "$2" && shift 2 && exec setpriv --reuid ${UID} --regid ${UID} --clear-groups "$@"`;
  const becoming = isRoot ? ["unshare", "--mount", "sh", "-c", dropRoot, "sh", ROOT, installed] : [];
  const PATH = `${dirname(process.execPath)}:/usr/bin:/bin`;
  const tidegate = [process.execPath, ...SHORT_LIVED, join(installed, "dist/cli/main.js")];
  const line = (words, env = {}) => {
    const variables = Object.entries({ PATH, HOME: home, TMPDIR: tmp, TERM: "xterm", ...env });
    return [...becoming, "env", "-i", ...variables.map((pair) => pair.join("=")), ...words];
  };

  function start(words, { cwd = project, env } = {}) {
    const [program, ...args] = line(words, env);
    const child = spawn(program, args, { cwd, detached: true });
    const running = { child, stdout: "", stderr: "", status: undefined };
    for (const name of ["stdout", "stderr"]) child[name].on("data", (text) => (running[name] += text));
    running.ended = once(child, "close").then(([code, signal]) => Object.assign(running, { status: code ?? signal }));
    running.prints = async (text) => {
      const output = () => running.stdout + running.stderr;
      await expect.poll(() => output().includes(text) || running.status !== undefined, { timeout: 100_000 }).toBe(true);
      expect(output()).toContain(text);
    };
    onTestFinished(async () => {
      if (child.exitCode === null && child.signalCode === null) process.kill(-child.pid, "SIGKILL");
      await running.ended;
    });
    return running;
  }
  const runWords = (script, flags = []) => {
    const rules = flags.includes("-f") ? [] : ["-f", join(home, "rules")];
    return [...tidegate, "run", ...rules, ...flags, "--", ...(Array.isArray(script) ? script : ["bash", "-c", script])];
  };
  const startRun = (script, { flags, ...options } = {}) => start(runWords(script, flags), options);

  return {
    ...{ root, home, project, tmp, installed, PATH, own, start, runWords, startRun },
    run: (script, options) => startRun(script, options).ended,
    /** Outside any sandbox. It must succeed. */
    async shell(script, options) {
      const { status, stdout, stderr } = await start(["bash", "-ec", script], options).ended;
      expect(status, stderr).toBe(0);
      return stdout;
    },
    /** A line for a terminal. */
    typed: (words) => line(words).map(shellQuoted).join(" "),
    read: (name) => readFileSync(join(home, name), "utf8"),
  };
}

/** A script that tries each in a shell of its own, and prints the names of those that succeed. */
export const trying = (attempts) =>
  Object.entries(attempts)
    .map(([name, script]) => `bash -ec ${shellQuoted(script)} >&2 && echo ${shellQuoted(name)}`)
    .concat("echo tried")
    .join("\n");

export function succeeded({ stdout, stderr }) {
  const lines = stdout.trimEnd().split("\n");
  expect(lines.pop(), stderr).toBe("tried");
  return lines;
}

/** Each escape test runs both ways. With --no-sandbox every attempt must succeed, which shows that it is a real one. */
export const BOTH_WAYS = [
  { way: "contained, none succeeds", flags: [], open: false },
  { way: "with --no-sandbox, all succeed", flags: ["--no-sandbox"], open: true },
];
