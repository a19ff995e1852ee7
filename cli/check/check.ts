import { printJson } from "../client/print.ts";
import { compileManifests } from "../manifests/compile.ts";
import { type Diagnostic, formatDiagnostic, isError } from "../manifests/diagnostic.ts";
import { loadManifests, type ManifestOptions, readSome } from "../manifests/read.ts";
import { offlineManifests } from "../with/with.ts";

export interface CheckOptions extends ManifestOptions {
  tests?: string[];
  json?: boolean;
}

/** What --json prints. */
interface Report {
  /** Whether there is no error and no failed test. */
  ok: boolean;
  /** How many files were read. */
  files: number;
  /** How many errors there are, without failed tests. */
  errors: number;
  /** How many warnings there are. */
  warnings: number;
  /** The resources that were read. */
  resources: string[];
  /** How many tests `passed` and `failed`. Absent if none ran. */
  tests?: { passed: number; failed: number };
  /** The errors, the warnings and the failed tests. */
  problems: Diagnostic[];
}

const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`;

export async function examine(options: CheckOptions): Promise<Report> {
  const manifests = await loadManifests(options, offlineManifests(options), options.tests);
  // Without the resources that failed, the compiler would report whatever refers to them as well.
  const compiled = manifests.errors.length > 0 ? undefined : compileManifests(manifests);
  const reading = await readSome(options.tests ?? []);
  const { tests, errors: invalid } = options.tests
    ? (await import("./tests-file.ts")).parseTests(reading.files)
    : { tests: [], errors: [] };
  const found: Diagnostic[] = [...(compiled?.diagnostics ?? manifests.errors), ...reading.errors, ...invalid];
  // A broken policy denies everything, so a test that expects DENY would pass for the wrong reason.
  const runs = options.tests && !found.some(isError);
  const failures = runs
    ? (await import("./run-tests.ts")).runTests(
        manifests,
        tests,
        options.namespace,
        await (await import("../manifests/registries.ts")).registriesFor(manifests, options),
      )
    : [];
  const tally = runs ? { passed: tests.length - failures.length, failed: failures.length } : undefined;

  const errors = found.filter(isError).length;
  const problems = [...found, ...failures];
  const counts = { files: manifests.files, errors, warnings: found.length - errors };
  return { ok: !problems.some(isError), ...counts, resources: [...manifests.places.keys()], tests: tally, problems };
}

/** Prints what is wrong with the manifests and which tests fail, and returns the exit status. */
export async function check(options: CheckOptions): Promise<number> {
  const report = await examine(options);
  const { ok, files, errors, warnings, resources, tests, problems } = report;
  if (options.json) printJson(report, 2);
  else {
    for (const problem of problems) console.log(formatDiagnostic(problem));
    const read = `${counted(resources.length, "resource")} in ${counted(files, "file")}`;
    console.log(`Read ${read}: ${counted(errors, "error")}, ${counted(warnings, "warning")}.`);
    if (tests)
      console.log(
        `Ran ${counted(tests.passed + tests.failed, "test")}: ${tests.passed} passed, ${tests.failed} failed.`,
      );
    else if (options.tests) console.log("Ran no test, because of the errors.");
  }
  return ok ? 0 : 1;
}
