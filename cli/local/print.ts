import { printable } from "../../lib/terminal-text.ts";
import { throwErrors } from "../manifests/diagnostic.ts";
import { readSome } from "../manifests/read.ts";
import { findRecipe, withRecipe } from "../recipes/recipe.ts";
import { provide, type WithOptions } from "../with/with.ts";

/** Writes what --with and the command's recipe add to the files. A credential is looked for only because its kind can shape the app. */
export async function printManifests(
  options: WithOptions & { file?: string[] },
  command = "",
  args: string[] = [],
): Promise<void> {
  const { files: own, errors } = await readSome(options.file ?? []);
  throwErrors(errors);
  const { env } = process;
  const { files, notes } = await provide(withRecipe(options, findRecipe(command, args), env), { files: own, env });
  if (files.length === 0) throw new Error("--print writes the manifests that --with adds, and it adds none here.");
  for (const note of notes) console.error(printable(note));
  const head = `# Each app's Secret needs the key access_token. \`tidegate run -f THIS-FILE --with PROVIDERS\` finds it for you.
# On a cluster, make that Secret with the label tidegate.dev/credential: "true".\n`;
  process.stdout.write(head + files.map(({ text }) => text).join(""));
}
