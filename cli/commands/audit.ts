import { type Command, InvalidArgumentError, Option } from "commander";
import { parseCount, someText } from "../arguments.ts";
import { withApiOptions } from "./approvals.ts";

const UNIT_MS: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const DATE = /^(\d{4}-\d\d-\d\d)(T\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d))?$/;

function parseTime(text: string): string {
  const [, amount, unit = ""] = /^(\d{1,5})([smhd])$/.exec(text) ?? [];
  const [, day = ""] = DATE.exec(text) ?? [];
  if (amount) return new Date(Date.now() - Number(amount) * (UNIT_MS[unit] ?? 0)).toISOString();
  // Date takes 30 February for a day in March.
  if (day && new Date(day).toJSON()?.startsWith(day) && new Date(text).toJSON()) return new Date(text).toISOString();
  throw new InvalidArgumentError(
    "Write an age such as 30m, 12h or 7d, a UTC day such as 2030-01-31, or 2030-01-31T12:00:00Z.",
  );
}

export function addAudit(program: Command): void {
  const command = program
    .command("audit")
    .description("List or export the gated, injected and refused requests, newest first.")
    .summary("list or export the audit trail")
    .option("--since <time>", "from this time on: an age such as 12h, a day, or RFC 3339", parseTime)
    .option("--until <time>", "before this time", parseTime)
    .addOption(new Option("--allowed", "only requests that were sent").conflicts("refused"))
    .option("--refused", "only requests that were not")
    .addOption(new Option("--policy <verdict>", "only this verdict").choices(["ALWAYS", "ASK", "DENY"]))
    .option("--user <name>", "only this user's", someText)
    .option("--sandbox <id>", "only this sandbox's", someText)
    .option("--host <host>", "only to this host", (text) => someText(text).toLowerCase())
    .option("--method <method>", "only with this method", (text) => someText(text).toUpperCase())
    .option("--target <name>", "only to this app or MCP server", someText)
    .option("--action <id>", "only where this is the strictest action", someText)
    .option("--reason <code>", "only for this reason, such as policy_denied", someText)
    .option("--approval <id>", "only under this approval", someText)
    .option("--injected <name>", "only with this credential, such as app:shop", someText)
    .option("--limit <count>", "at most this many (default: 50, or all with --jsonl)", parseCount)
    .option("--cursor <id>", "go on after this record", someText)
    .addOption(new Option("--jsonl", "export JSON Lines").conflicts("json"));
  withApiOptions(command).action(async (options) => (await import("../audit/audit.ts")).audit(options));
}
