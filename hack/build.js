// Installs the dependencies if they are missing or older than the lock file, then bundles into dist/.
// Until then it imports nothing but Node, so that it works in a fresh clone.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { relative } from "node:path";
import { fileURLToPath } from "node:url";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));

// `npm install -g` passes its flag on to every npm below it. npm's own build of a git URL then overwrites its target.
if (process.env.npm_config_global === "true" && process.env._PACOTE_NO_PREPARE_) {
  console.error('npm cannot build a git URL for a global install. Run: npm install -g "$(npm pack -s git+URL)"');
  process.exit(1);
}
delete process.env.npm_config_global;

function run(command) {
  // Standard output is kept for whatever runs after the build.
  const { status } = spawnSync(command, { shell: true, stdio: ["ignore", 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
}

const modified = (file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const installing = ["install", "ci"].includes(process.env.npm_command);
const stale = modified("node_modules/.package-lock.json") + 2000 < modified("package-lock.json");
if (!existsSync("node_modules/typescript") || (stale && !installing)) run("npm ci --include=dev --ignore-scripts");

function digestOf(folders, files) {
  const inside = folders.flatMap((folder) =>
    readdirSync(folder, { recursive: true }).map((name) => `${folder}/${name}`),
  );
  const hash = createHash("sha256");
  for (const file of ["hack/build.js", "package-lock.json", ...inside.sort(), ...files])
    hash.update(file).update(statSync(file, { throwIfNoEntry: false })?.isFile() ? readFileSync(file) : "");
  return hash.digest("hex");
}

// A build that has nothing to do writes nothing, so one suite can start while another runs from dist/.
const BUILT = "dist/.sources";
const { include } = JSON.parse(readFileSync("tsconfig.json", "utf8"));
const sources = digestOf(include.filter(existsSync), ["package.json", "tsconfig.json", "tsconfig.base.json"]);
if (existsSync(BUILT) && readFileSync(BUILT, "utf8") === sources) process.exit(0);
rmSync(BUILT, { force: true });

const started = Date.now();
const { bundlePrograms, writeNotices } = await import("./bundle.js");
const programs = await bundlePrograms();
for (const path of Object.values(JSON.parse(readFileSync("package.json", "utf8")).bin)) chmodSync(path, 0o755);
mkdirSync("dist/cli/recipes", { recursive: true });
const { parse } = await import("yaml");
for (const name of readdirSync("cli/recipes").filter((name) => name.endsWith(".yaml"))) {
  const recipe = parse(readFileSync(`cli/recipes/${name}`, "utf8"));
  writeFileSync(`dist/cli/recipes/${name.replace(/yaml$/, "json")}`, JSON.stringify(recipe));
}

// Every file is written anew. npm would pack what is left of an earlier build.
rmSync("dist/.code-cache", { recursive: true, force: true });
for (const name of readdirSync("dist", { recursive: true })) {
  const compiled = /\.(c?js|json|yaml)$/.test(name) && !/^operator.console/.test(name);
  if (compiled && modified(`dist/${name}`) + 2000 < started) rmSync(`dist/${name}`);
}

const EMPTY_DATABASE = "dist/empty-database.tgz";
if (modified(EMPTY_DATABASE) < modified("node_modules/@electric-sql/pglite/package.json")) {
  const { PGlite } = await import("@electric-sql/pglite");
  // Every first start unpacks one whole segment of the log, which by default is 16 MiB.
  const database = await PGlite.create({ initDbStartParams: ["--wal-segsize=1"] });
  // The templates are two thirds of the files, and nothing here creates a database.
  for (const name of ["template0", "template1"]) {
    await database.exec(`alter database ${name} is_template false`);
    await database.exec(`drop database ${name}`);
  }
  await database.exec("checkpoint");
  writeFileSync(EMPTY_DATABASE, Buffer.from(await (await database.dumpDataDir("gzip")).arrayBuffer()));
  await database.close();
}

// The console is bundled again only if a file that went into the last bundle, or its own folder, has changed.
const RECORD = "dist/operator/console/.inputs.json";
const last = existsSync(RECORD) && JSON.parse(readFileSync(RECORD, "utf8"));
if (!last || last.digest !== digestOf(["operator/console"], last.modules)) {
  const { build } = await import("vite");
  const { output } = await build({
    root: "operator/console",
    logLevel: "warn",
    // The Content-Security-Policy allows no data: URL.
    build: { outDir: "../../dist/operator/console", emptyOutDir: true, assetsInlineLimit: 0, cssTarget: "safari17.5" },
  });
  const bundled = output.flatMap(({ moduleIds = [] }) => moduleIds).filter((id) => existsSync(id));
  const modules = bundled.map((id) => relative(".", id));
  writeFileSync(RECORD, JSON.stringify({ digest: digestOf(["operator/console"], modules), modules }));
}
writeNotices([...programs, ...JSON.parse(readFileSync(RECORD, "utf8")).modules]);
writeFileSync(BUILT, sources);
