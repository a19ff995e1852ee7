// Reads what -f names once, for the commands that work offline.
import { resolve } from "node:path";
import type { UrlPattern } from "../../lib/policy/model/config.ts";
import type { Diagnostic } from "./diagnostic.ts";
import { type ManifestFile, manifestReader, type Reading } from "./files.ts";
import { type Manifests, parseManifests } from "./load.ts";

export interface ManifestOptions {
  file?: string[];
  with?: string[];
  namespace?: string;
  registry?: UrlPattern[];
}

const empty = (paths: string[], message: string): Diagnostic[] =>
  paths.map((file) => ({ severity: "error", reason: "Empty", file, message }));

export function requireManifests(options: { file?: unknown; with?: unknown; agent?: unknown }): void {
  if (!options.file && !options.with && !options.agent)
    throw new Error("name providers with --with, such as --with github, or manifests with -f.");
}

export async function readSome(paths: string[]): Promise<Reading> {
  const reading = await manifestReader(paths)();
  if (reading.files.length > 0 || reading.errors.length > 0) return reading;
  return { files: [], errors: empty(paths, "holds no .yaml, .yml or .json file, so nothing was checked") };
}

/** Leaves out `except` where a folder holds it, and adds `more`. The errors include the files that could not be read. */
export async function loadManifests(
  options: ManifestOptions,
  more: (files: ManifestFile[]) => Promise<ManifestFile[]>,
  except: string[] = [],
): Promise<Manifests & { files: number }> {
  requireManifests(options);
  const { file: paths = [] } = options;
  const reading = await readSome(paths);
  const files = reading.files.filter(
    ({ name, found }) => !found || !except.some((path) => resolve(path) === resolve(name)),
  );
  const manifests = parseManifests([...files, ...(await more(files))], options.namespace);
  const errors = [...reading.errors, ...manifests.errors];
  // With no resource every request is allowed, which would look like a verdict.
  if (errors.length + manifests.places.size === 0)
    errors.push(...empty(paths, "holds no resource that Tidegate reads, so nothing was checked"));
  return { ...manifests, errors, files: files.length };
}
