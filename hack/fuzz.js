// Runs every property for long, with a fresh seed. Arguments narrow it to some files.
// FUZZ_SEED repeats a run, and FUZZ_SCALE multiplies the cases of `npm test`. Keep a failure in counterexamples.test.ts.
import { spawnSync } from "node:child_process";
import { randomInt } from "node:crypto";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const { FUZZ_SEED = `${randomInt(2 ** 31)}`, FUZZ_SCALE = "10" } = process.env;
if (!/^-?\d+$/.test(FUZZ_SEED) || !(Number(FUZZ_SCALE) >= 1)) {
  console.error("FUZZ_SEED must be a whole number, and FUZZ_SCALE a number from 1 up.");
  process.exit(2);
}
const withProperties = () =>
  readdirSync("test/local", { recursive: true })
    .map((file) => join("test/local", file))
    .filter((file) => file.endsWith(".test.ts") && readFileSync(file, "utf8").includes("/support/fuzz.ts"));
const files = process.argv.length > 2 ? process.argv.slice(2) : withProperties();

const folder = mkdtempSync(join(tmpdir(), "tidegate-fuzz-"));
const FUZZ_TALLY = join(folder, "tally");
writeFileSync(FUZZ_TALLY, "");
const again = `FUZZ_SEED=${FUZZ_SEED} FUZZ_SCALE=${FUZZ_SCALE} npm run test:fuzz`;
console.log(again);
const { status } = spawnSync("npx", ["vitest", "run", "--project", "local", "--testTimeout", "0", ...files], {
  stdio: "inherit",
  env: { ...process.env, FUZZ_SEED, FUZZ_SCALE, FUZZ_TALLY },
});
const counts = readFileSync(FUZZ_TALLY, "utf8").split("\n").filter(Boolean).map(Number);
rmSync(folder, { recursive: true });
const cases = counts.reduce((sum, count) => sum + count, 0).toLocaleString("en");
console.log(`${counts.length} properties, ${cases} cases. ${status === 0 ? "All held." : `To repeat: ${again}`}`);
process.exit(status ?? 1);
