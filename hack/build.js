// Installs the dependencies if they are missing or older than the lock file, then compiles to dist/.
// It imports nothing but Node, so that it works in a fresh clone.
import { spawnSync } from "node:child_process";
import { chmodSync, existsSync, statSync } from "node:fs";
import { fileURLToPath } from "node:url";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));

function run(command) {
  // Standard output is kept for whatever runs after the build.
  const { status } = spawnSync(command, { shell: true, stdio: ["ignore", 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
}

const modified = (file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const installing = ["install", "ci"].includes(process.env.npm_command);
const stale = modified("node_modules/.package-lock.json") + 2000 < modified("package-lock.json");
if (!existsSync("node_modules/typescript") || (stale && !installing)) run("npm ci --include=dev --ignore-scripts");

run("npx --no-install tsc -p tsconfig.json --noEmit false --noCheck");
if (existsSync("dist/cli/main.js")) chmodSync("dist/cli/main.js", 0o755);
