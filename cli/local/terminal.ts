import { openSync } from "node:fs";
import { ReadStream, WriteStream } from "node:tty";
import type { ApiClient } from "../client/api-client.ts";
import type { Cleanup } from "./cleanup.ts";

/** Decides approvals through the API until the signal. */
export type Decide = (client: ApiClient, signal: AbortSignal) => Promise<void>;

const TERMINAL = "/dev/tty";

/** Asks on the controlling terminal, wherever the standard streams lead. Undefined if there is none. */
export function terminalPrompt(cleanup: Cleanup): Decide | undefined {
  let output: WriteStream;
  try {
    output = new WriteStream(openSync(TERMINAL, "w"));
  } catch {
    return undefined;
  }
  // The terminal may hang up.
  output.on("error", () => {});
  cleanup.add(() => output.destroy());
  return async (client, signal) => {
    const { promptApprovals } = await import("../approvals/prompt.ts");
    const { consoleIfTaken } = await import("../approvals/taken-terminal.ts");
    // Opened for each question, so that the command gets whatever is typed in between.
    const input = (): ReadStream => new ReadStream(openSync(TERMINAL, "r"));
    await promptApprovals({ client, signal, output, input, elsewhere: consoleIfTaken(client, TERMINAL, output) });
  };
}
