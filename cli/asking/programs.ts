import { outsideProject, projectFolders } from "../manifests/outside-project.ts";
import { findProgram } from "../paths.ts";

/** A program that runs outside the sandbox, and so takes nothing from where a command may write. */
export interface Program {
  path: string;
  options: { cwd: string; env: NodeJS.ProcessEnv };
}

export type FindProgram = (name: string) => Program | undefined;

/** `writable` is what the command may change besides the project. */
export function programFinder(env: NodeJS.ProcessEnv, writable: string[]): FindProgram {
  const options = outsideProject(env, writable);
  return (name) => {
    const path = findProgram(name, options.env, projectFolders(env, writable));
    return path === undefined ? undefined : { path, options };
  };
}
