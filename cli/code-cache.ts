// From Node 22 on, the first command keeps what V8 has compiled for the later ones. That is code, so it lies in dist/:
// whoever can write there can change the program itself.
import { statSync } from "node:fs";
import module from "node:module";
import { packageFile } from "../lib/package.ts";

export function cacheCode(): void {
  const { enableCompileCache } = module as { enableCompileCache?(folder: string): unknown };
  // Under sudo, it would leave files that their owner's npm cannot remove.
  if (statSync(packageFile("dist")).uid === process.getuid?.()) enableCompileCache?.(packageFile("dist/.code-cache"));
}
