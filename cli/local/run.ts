import { createLog } from "../../lib/log.ts";
import { runChild } from "../child.ts";
import { runContained } from "../contain/contain.ts";
import { withCleanup } from "./cleanup.ts";
import { containmentOf } from "./contained.ts";
import { type LogLine, readable } from "./local-log.ts";
import type { LocalOptions } from "./options.ts";
import { startTemporaryGate } from "./temporary-gate.ts";
import { terminalPrompt } from "./terminal.ts";

/** Resolves to the command's exit status. Standard output belongs to the command alone. */
export function run(command: string, args: string[], options: LocalOptions): Promise<number> {
  const { stderr, env } = process;
  stderr.on("error", () => {});
  const log = createLog({
    write(json) {
      const line: LogLine = JSON.parse(json);
      if (options.json) stderr.write(json);
      else if (line.event === "egress_block" || line.event === "provider_on" || line.level !== "info")
        stderr.write(readable(line, stderr));
    },
  });
  return withCleanup(async (cleanup) => {
    const decide = terminalPrompt(cleanup);
    const gate = await startTemporaryGate(options, { env, decide, log, cleanup });
    if (options.sandbox === false) return runChild(command, args, gate.env);
    return runContained(command, args, containmentOf(command, options, gate.env), { gate: gate.access, log });
  });
}
