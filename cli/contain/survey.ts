// Looks through a shared folder for what needs more than the folder's own access.
import { type Dirent, readdirSync } from "node:fs";
import { ROOTS_FILE } from "../../lib/pki/roots.ts";

export interface Survey {
  /** Sockets and pipes, which lead to other processes; state folders; and folders that cannot be looked through. */
  hidden: string[];
  /** The folders that git would take for a repository's own, such as `.git`. */
  gitFolders: string[];
  /** Files and links named `.git`, which send git to such a folder. */
  gitPointers: string[];
}

function entriesOf(folder: string): Dirent[] | undefined {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch (error) {
    return ["ENOENT", "ENOTDIR"].includes((error as NodeJS.ErrnoException).code ?? "") ? [] : undefined;
  }
}

/** Follows no link. */
export function survey(roots: string[]): Survey {
  const found: Survey = { hidden: [], gitFolders: [], gitPointers: [] };
  const folders = new Set(roots);
  for (const folder of folders) {
    const entries = entriesOf(folder);
    const has = (wanted: string): boolean => entries?.some(({ name }) => name === wanted) ?? false;
    if (!entries || has(ROOTS_FILE)) found.hidden.push(folder);
    if (has("HEAD") && (has("commondir") || (has("objects") && has("refs")))) found.gitFolders.push(folder);
    for (const entry of entries ?? []) {
      if (entry.isDirectory()) folders.add(`${folder}/${entry.name}`);
      else if (entry.isSocket() || entry.isFIFO()) found.hidden.push(`${folder}/${entry.name}`);
      else if (entry.name === ".git") found.gitPointers.push(`${folder}/.git`);
    }
  }
  return found;
}
