import type { StateFolder } from "../state/state.ts";
import type { Cleanup } from "./cleanup.ts";

export const TOKEN_FILE = "token";

/** Writes ready.json, by which `tidegate approvals` finds the gate, and returns its line. */
export function announce(
  state: StateFolder,
  urls: { proxy: string; socks?: string; api: string },
  cleanup: Cleanup,
): string {
  const ready = { event: "ready", ...urls, caFile: state.path("ca.pem"), tokenFile: state.path(TOKEN_FILE) };
  const line = `${JSON.stringify(ready)}\n`;
  state.write("ready.json", line);
  cleanup.add(() => state.withdraw("ready.json", line));
  return line;
}
