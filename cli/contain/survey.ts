// Looks through a shared folder for what needs more than the folder's own access.
import { type Dirent, readdirSync } from "node:fs";
import { basename } from "node:path";
import { ROOTS_FILE } from "../../lib/pki/roots.ts";

export interface Survey {
  /** Sockets and pipes, which lead to other processes, and state folders. */
  hidden: string[];
  /** Folders that cannot be looked through. */
  closed: string[];
  /** The folders that git would take for a repository's own, such as `.git`. */
  gitFolders: string[];
  /** Files and links named `.git`, which send git to such a folder. */
  gitPointers: string[];
}

const SUBMODULE = /\.git\/modules\/(?!.*\/refs\/)/;

function entriesOf(folder: string): Dirent[] | undefined {
  // A name that is not UTF-8 is read as another.
  if (folder.includes("\uFFFD")) return undefined;
  try {
    // Without the right to enter it, a folder could be listed and yet keep its entries from every other call.
    return readdirSync(`${folder}/.`, { withFileTypes: true });
  } catch (error) {
    return ["ENOENT", "ENOTDIR"].includes((error as NodeJS.ErrnoException).code ?? "") ? [] : undefined;
  }
}

/** Follows no link. Names are compared in lower case, as some file systems do. */
export function survey(roots: string[]): Survey {
  const found: Survey = { hidden: [], closed: [], gitFolders: [], gitPointers: [] };
  const folders = new Set(roots);
  for (const folder of folders) {
    const entries = entriesOf(folder);
    const names = entries?.map(({ name }) => name.toLowerCase()) ?? [];
    const has = (...wanted: string[]): boolean => wanted.every((name) => names.includes(name));
    if (!entries) found.closed.push(folder);
    if (has(ROOTS_FILE)) found.hidden.push(folder);
    // One run could take a part of a repository away, and the next one put it back.
    const isWhole = has("head", "commondir") || has("head", "objects", "refs");
    const isRemnant = basename(folder) === ".git" || (SUBMODULE.test(folder) && has("config", "hooks"));
    if (entries && (isWhole || isRemnant)) found.gitFolders.push(folder);
    for (const entry of entries ?? []) {
      if (entry.isDirectory()) folders.add(`${folder}/${entry.name}`);
      else if (entry.isSocket() || entry.isFIFO()) found.hidden.push(`${folder}/${entry.name}`);
      else if (entry.name.toLowerCase() === ".git") found.gitPointers.push(`${folder}/${entry.name}`);
    }
  }
  return found;
}
