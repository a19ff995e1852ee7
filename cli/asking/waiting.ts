import type { Approval } from "../../lib/approvals/approval.ts";
import { subject } from "../approvals/card.ts";
import { followApprovals } from "../approvals/follow.ts";
import { ApiClient } from "../client/api-client.ts";
import { clip } from "../client/print.ts";
import type { ApiAccess } from "../state/runs.ts";
import type { Notify } from "./notify.ts";
import type { SharedTerminal } from "./shared-terminal.ts";

/** A sandbox can ask as often as it likes. What comes within this time shares the next notification. */
const QUIET_MS = 3000;
const HOW = "Decide with `tidegate approvals` in another terminal.";

interface Announcing {
  api: ApiAccess;
  label: string;
  terminal: SharedTerminal;
  notify: Notify;
  signal: AbortSignal;
}

function describe(approval: Approval): string {
  const [resource] = approval.actions[0]?.resources ?? [];
  return `${subject(approval)}${resource ? ` on ${clip(resource, 60)}` : ""}`;
}

/** Says that requests wait, until the signal aborts. */
export async function announceWaiting({ api, label, terminal, notify, signal }: Announcing): Promise<void> {
  const unannounced = new Map<string, Approval>();
  let quiet: NodeJS.Timeout | undefined;
  function announce(): void {
    const [first, ...others] = unannounced.values();
    unannounced.clear();
    quiet = first && setTimeout(announce, QUIET_MS);
    if (!first) return;
    const what = `${describe(first)} ${others.length > 0 ? `and ${others.length} more wait` : "waits"} for you.`;
    void terminal.say(`tidegate: ${what} ${HOW}\n`);
    void notify("Tidegate", `Approval needed: ${what} From ${label}. ${HOW}`);
  }
  function onApproval(approval: Approval, before?: Approval): void {
    if (approval.decision) unannounced.delete(approval.id);
    else if (!before) unannounced.set(approval.id, approval);
    if (!quiet) announce();
  }
  try {
    await followApprovals({ client: new ApiClient(api), signal, onApproval, onNotice() {} });
  } finally {
    clearTimeout(quiet);
  }
}
