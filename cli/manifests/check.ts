import { compileManifests } from "./compile.ts";
import { type Diagnostic, formatDiagnostic, isError } from "./diagnostic.ts";
import { manifestReader } from "./files.ts";
import { parseManifests } from "./load.ts";

export interface CheckOptions {
  file: string[];
  namespace?: string;
  json?: boolean;
}

const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** Prints what is wrong with the manifests, and returns the exit status. */
export async function check(options: CheckOptions): Promise<number> {
  const { files, errors: unreadable } = await manifestReader(options.file)();
  const manifests = parseManifests(files, options.namespace);
  const invalid = [...unreadable, ...manifests.errors];
  if (files.length === 0 && invalid.length === 0) {
    const message = "holds no .yaml, .yml or .json file, so nothing was checked";
    invalid.push(...options.file.map((file): Diagnostic => ({ severity: "error", reason: "Empty", file, message })));
  }
  // Without the resources that failed, the compiler would report whatever refers to them as well.
  const problems: Diagnostic[] = invalid.length > 0 ? invalid : compileManifests(manifests).diagnostics;
  const errors = problems.filter(isError).length;
  const warnings = problems.length - errors;
  const resources = [...manifests.places.keys()];

  if (options.json) {
    console.log(JSON.stringify({ ok: errors === 0, errors, warnings, resources, problems }, null, 2));
  } else {
    for (const problem of problems) console.log(formatDiagnostic(problem));
    const read = `${counted(resources.length, "resource")} in ${counted(files.length, "file")}`;
    console.log(`Read ${read}: ${counted(errors, "error")}, ${counted(warnings, "warning")}.`);
  }
  return errors > 0 ? 1 : 0;
}
