import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";

const VERSIONS = "/usr/lib/postgresql";

/** Debian's PostgreSQL on a free port. `halt` crashes it, and `resume` brings it back with its data. */
export async function startPostgres({ host = "127.0.0.1" } = {}) {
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
  const options = { ...owner, cwd: folder, env: { LC_ALL: "C" } };
  await promisify(execFile)(join(bin, "initdb"), ["-D", folder, "-U", "tidegate", "-Atrust", "-EUTF8", "-N"], options);
  appendFileSync(join(folder, "pg_hba.conf"), "host all all all trust\n");
  const port = await freePort(host);

  let halt = async () => {};
  async function resume() {
    const flags = ["-D", folder, "-h", host, "-p", String(port), "-k", "", "-F"];
    const server = spawn(join(bin, "postgres"), flags, { ...options, stdio: ["ignore", "ignore", "pipe"] });
    const exited = once(server, "exit");
    halt = async () => {
      server.kill("SIGQUIT");
      await exited;
    };
    let output = "";
    await new Promise((resolve, reject) => {
      server.stderr.on("data", (chunk) => {
        output += chunk;
        if (output.includes("ready to accept connections")) resolve(undefined);
      });
      exited.then(() => reject(new Error(`PostgreSQL did not start:\n${output}`)), reject);
    });
  }

  await resume();
  return {
    url: `postgres://tidegate@${host}:${port}/postgres`,
    halt: () => halt(),
    resume,
    async stop() {
      await halt();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

async function freePort(host: string) {
  const server = createServer().listen(0, host);
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}
