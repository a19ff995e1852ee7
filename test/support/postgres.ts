import { execFile, execFileSync } from "node:child_process";
import { appendFileSync, chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { freePort, Part } from "./rig/part.ts";

const VERSIONS = "/usr/lib/postgresql";

/** Fills a server's folder. `run` runs one of PostgreSQL's programs as the folder's owner. */
export async function initdb(
  folder: string,
  run: (program: string, ...args: string[]) => Promise<unknown>,
  _bin?: string,
) {
  await run("initdb", "-D", folder, "-U", "tidegate", "-Atrust", "-EUTF8", "-N");
  appendFileSync(join(folder, "pg_hba.conf"), "host all all all trust\n");
}

/** Debian's PostgreSQL on a free port. `halt` crashes it, and `resume` brings it back with its data. */
export async function startPostgres({
  host = "127.0.0.1",
  fsync = false,
  prefix = [] as string[],
  fill = initdb,
} = {}) {
  const bin = (existsSync(VERSIONS) ? readdirSync(VERSIONS) : [])
    .sort((a, b) => Number(b) - Number(a))
    .map((version) => join(VERSIONS, version, "bin"))
    .find((folder) => existsSync(join(folder, "postgres")));
  if (!bin) throw new Error("PostgreSQL is not installed; run hack/install-system-packages.");

  // The server refuses to run as root.
  const id = (flag: string) => Number(execFileSync("id", [flag, "postgres"]));
  const owner = process.getuid?.() === 0 ? { uid: id("-u"), gid: id("-g") } : undefined;
  const folder = mkdtempSync(join(tmpdir(), "tidegate-postgres-"));
  if (owner) chownSync(folder, owner.uid, owner.gid);
  const options = { ...owner, cwd: folder, env: { LC_ALL: "C", PATH: process.env.PATH } };
  await fill(folder, (program, ...args) => promisify(execFile)(join(bin, program), args, options), bin);
  const port = await freePort(host);

  const flags = ["-D", folder, "-h", host, "-p", String(port), "-k", "", `--fsync=${fsync}`];
  const part = new Part({
    id: "postgres",
    command: [...prefix, join(bin, "postgres"), ...flags],
    log: join(folder, "server.log"),
    ready: (output) => output().includes("ready to accept"),
    forks: true,
    spawn: options,
  });
  await part.start();
  return {
    url: `postgres://tidegate@${host}:${port}/postgres`,
    part,
    folder,
    halt: () => part.stop("SIGQUIT"),
    resume: () => part.start(),
    async stop() {
      await part.stop("SIGQUIT");
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
