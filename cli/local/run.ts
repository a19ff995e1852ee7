import { peopleElsewhere } from "../asking/deciders.ts";
import { notifier } from "../asking/notify.ts";
import { programFinder } from "../asking/programs.ts";
import { SharedTerminal } from "../asking/shared-terminal.ts";
import { runChild } from "../child.ts";
import { checkContainment, runContained } from "../contain/contain.ts";
import { writablePaths } from "../contain/containment.ts";
import { furnish } from "../recipes/home.ts";
import { findRecipe, withRecipe } from "../recipes/recipe.ts";
import { defaultStateFolder } from "../state/default-folder.ts";
import { withCleanup } from "./cleanup.ts";
import { containmentOf, pathsOf } from "./contained.ts";
import type { LocalOptions } from "./options.ts";
import { openRunLog } from "./run-log.ts";
import { startTemporaryGate } from "./temporary-gate.ts";

/** Resolves to the command's exit status. Standard output belongs to the command alone. */
export function run(command: string, args: string[], options: LocalOptions): Promise<number> {
  if (options.sandbox !== false) checkContainment(pathsOf(options));
  const { stderr, env } = process;
  stderr.on("error", () => {});
  const find = programFinder(env, writablePaths(options.mount));
  const terminal = new SharedTerminal(find);
  const { log, summarize, ...witness } = openRunLog(terminal, options);
  return withCleanup(async (cleanup) => {
    cleanup.add(summarize);
    const deciders = peopleElsewhere(command, terminal, notifier(terminal, env, find), log);
    // Without a sandbox, an agent has its own settings and sign-in.
    const recipe = options.sandbox === false ? undefined : findRecipe(command, args);
    const gate = await startTemporaryGate(withRecipe(options, recipe, env), {
      env,
      deciders,
      toolsIn: defaultStateFolder(),
      ...witness,
      log,
      cleanup,
    });
    terminal.share();
    if (options.sandbox === false) return runChild(command, args, gate.env);
    const bare = containmentOf(command, options, gate.env);
    const containment = recipe ? furnish(bare, recipe, gate.found, env) : bare;
    return runContained(command, args, containment, { gate: gate.access, log });
  });
}
