// Who answers a temporary gate's questions. Under `run`, that is never done in the command's terminal, where the
// command could draw over a card, read the answer or use a link.
import { homedir } from "node:os";
import { basename, sep } from "node:path";
import type { Log } from "../../lib/log.ts";
import { clip } from "../client/print.ts";
import { type ApiAccess, type Listing, listRun, type Open } from "../state/runs.ts";
import type { Notify } from "./notify.ts";
import type { SharedTerminal } from "./shared-terminal.ts";

const HOW_TO_DECIDE =
  "If a request waits, decide in another terminal with `tidegate approvals`, or in the console: `tidegate approvals link`.";

export interface Deciders {
  /** Called when the gate listens. `open` starts its API ahead of the first question. */
  start?(proxyUrl: string, open: Open): Promise<void>;
  /** Whether anyone could answer now. */
  present(): Promise<boolean>;
  /** Called when the API has opened. The signal aborts once the gate has drained, and the API closes after this. */
  attend(api: ApiAccess, signal: AbortSignal): Promise<void>;
  /** Called once the gate has drained. */
  stop?(): Promise<void>;
}

/** Tells one run from another, such as "claude in ~/shop, pid 4242". */
function labelOf(command: string): string {
  const folder = `${process.cwd()}${sep}`.replace(homedir() + sep, `~${sep}`).replace(/(?<=.)[/\\]$/, "");
  return `${clip(basename(command), 24)} in ${clip(folder, 120)}, pid ${process.pid}`;
}

/** People in other terminals and in the console, whom a notification calls. */
export function peopleElsewhere(command: string, terminal: SharedTerminal, notify: Notify, log: Log): Deciders {
  const label = labelOf(command);
  let listing: Listing | undefined;
  let linked = false;
  let access: ApiAccess | undefined;
  return {
    async start(proxyUrl, open) {
      const openForConsole: Open = (wish, left) => {
        linked ||= !wish.hold;
        return open(wish, left);
      };
      try {
        listing = await listRun(
          { label, pid: process.pid, proxy: new URL(proxyUrl).host, api: access },
          openForConsole,
        );
        // Under a full-screen program, the bell may be all that gets through.
        if (terminal.exists && process.stderr.isTTY) log.info({ event: "how_to_decide" }, HOW_TO_DECIDE);
      } catch (error) {
        const why = `\`tidegate approvals\` will not find this run: ${(error as Error).message}. Set XDG_STATE_HOME.`;
        log[terminal.exists ? "warn" : "info"]({ event: "run_unlisted" }, why);
      }
    },
    present: async () => listing !== undefined && (terminal.exists || linked || (await listing.isWatched())),
    async attend(api, signal) {
      access = api;
      listing?.opened(api);
      const { announceWaiting } = await import("./waiting.ts");
      await announceWaiting({ api, label, terminal, notify, signal });
    },
    stop: async () => listing?.close(),
  };
}
