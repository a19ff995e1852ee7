import { compileManifests } from "./compile.ts";
import { type Diagnostic, formatDiagnostic, isError } from "./diagnostic.ts";
import { manifestReader } from "./files.ts";
import { parseManifests } from "./load.ts";

export interface CheckOptions {
  file: string[];
  namespace?: string;
  json?: boolean;
}

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** Prints what is wrong with the manifests, and returns the exit status. */
export async function check(options: CheckOptions): Promise<number> {
  const { files, errors: unreadable } = await manifestReader(options.file)();
  const manifests = parseManifests(files, options.namespace);
  const invalid = [...unreadable, ...manifests.errors];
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
