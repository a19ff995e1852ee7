// Turns the paths given to -f into text.
import { createReadStream } from "node:fs";
import { readdir, realpath, stat } from "node:fs/promises";
import { join } from "node:path";
import { readUpTo } from "../../lib/async/read-up-to.ts";
import type { Diagnostic } from "./diagnostic.ts";

export interface ManifestFile {
  name: string;
  text: string;
  /** Found in a folder, not named, so it may be some other program's file. */
  found?: boolean;
}

export interface Reading {
  files: ManifestFile[];
  errors: Diagnostic[];
}

/** @limit configuration :: A manifest file :: {MAX_FILE_MIB} MiB :: An error */
const MAX_FILE_MIB = 8;
const STDIN = "<stdin>";
// Editors' backups (a.yaml~, a.yaml.bak, #a.yaml#) end otherwise.
export const MANIFEST = /\.(ya?ml|json)$/i;
// Hidden names cover lock files (.#a.yaml), and the ..data folders that a ConfigMap's visible links point into.
const SKIPPED = /^\.|^node_modules$/;

const CAUSES: Record<string, string> = {
  ENOENT: "there is no such file or folder, or it is a link to nothing",
  EACCES: "permission to read it is denied",
  ELOOP: "it is a link that leads back to itself",
  ERR_ENCODING_INVALID_ENCODED_DATA: "it is not UTF-8 text; save it as UTF-8",
};

async function textOf(stream: AsyncIterable<Buffer>): Promise<string> {
  const bytes = await readUpTo(stream, MAX_FILE_MIB * 2 ** 20);
  if (!bytes) throw new Error(`it is larger than ${MAX_FILE_MIB} MiB; split it`);
  return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
}

/** Returns a function that reads the paths as they are now. Pipes are read once, and files only when they change. */
export function manifestReader(paths: string[]): () => Promise<Reading> {
  const cache = new Map<string, { version: string; text: string }>();

  async function cached(name: string, version: string, open: () => AsyncIterable<Buffer>): Promise<string> {
    let entry = cache.get(name);
    if (entry?.version !== version) {
      entry = { version, text: await textOf(open()) };
      cache.set(name, entry);
    }
    return entry.text;
  }

  return async () => {
    const reading: Reading = { files: [], errors: [] };
    const seen = new Set<string>();

    async function add(name: string, found: boolean): Promise<void> {
      const stats = await stat(name, { bigint: true });
      if (found && !stats.isDirectory() && !MANIFEST.test(name)) return;
      const pipe = !stats.isFile() && !stats.isDirectory();
      if (pipe && found) throw new Error("it is not a regular file");
      const identity = pipe ? name : await realpath(name);
      if (seen.has(identity)) return;
      seen.add(identity);

      if (stats.isDirectory()) {
        const entries = (await readdir(name)).filter((entry) => !SKIPPED.test(entry));
        for (const entry of entries.sort()) await attempt(join(name, entry), (path) => add(path, true));
      } else {
        const version = pipe ? "" : `${stats.ino} ${stats.size} ${stats.ctimeNs}`;
        reading.files.push({ name, found, text: await cached(name, version, () => createReadStream(name)) });
      }
    }

    async function addStdin(name: string): Promise<void> {
      reading.files.push({ name, text: await cached(name, "", () => process.stdin) });
    }

    async function attempt(file: string, work: (name: string) => Promise<void>): Promise<void> {
      await work(file).catch(({ code = "", message }: NodeJS.ErrnoException) => {
        reading.errors.push({ severity: "error", reason: "Unreadable", file, message: CAUSES[code] ?? message });
      });
    }

    for (const path of new Set(paths)) {
      await (path === "-" ? attempt(STDIN, addStdin) : attempt(path, (name) => add(name, false)));
    }
    return reading;
  };
}
