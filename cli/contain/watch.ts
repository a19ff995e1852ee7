// A mount ends when its file is replaced from outside, as git and editors do, and an unprivileged process cannot put it
// back. So the sandbox ends instead, unless the file is a repository's settings and these stay harmless.
import { unwatchFile, watchFile } from "node:fs";
import { identityOf, statsOf } from "../paths.ts";
import { type Before, harmlessSettings, isConfig } from "./disarm.ts";
import type { GitConfig } from "./git-config.ts";
import type { View } from "./view.ts";

/** Polled, since a watch would end with the folder above the file. */
export const POLL_MS = 25;

/** Resolves to the first held path that the command has been let at. */
export function firstExposed(view: View, before: Before, git: GitConfig, ended: AbortSignal): Promise<string> {
  function isExposed(path: string): boolean {
    if ([undefined, before.held[path]].includes(identityOf(path))) return false;
    if (view.isConcealed(path) || !isConfig(path, before) || !statsOf(path)?.isFile()) return true;
    return !harmlessSettings(path, before, git).all;
  }
  return new Promise((resolve) => {
    for (const path of Object.keys(before.held)) {
      const look = (): unknown => isExposed(path) && resolve(path);
      watchFile(path, { interval: POLL_MS, persistent: false }, look);
      ended.addEventListener("abort", () => unwatchFile(path, look));
      look();
    }
  });
}
