// What `run` writes to standard error: refusals and warnings as they come, and a summary at the end.
import { createLog, type Log } from "../../lib/log.ts";
import type { EgressRecord } from "../../lib/store/tables/audit.ts";
import type { SharedTerminal } from "../asking/shared-terminal.ts";
import { Activity } from "../summary/activity.ts";
import { type LogLine, readable } from "./local-log.ts";
import type { LocalOptions } from "./options.ts";
import type { Plan } from "./plan.ts";
import type { TemporaryContext } from "./temporary-gate.ts";

const NOTES: unknown[] = ["provider_on", "how_to_decide"];

export interface RunLog extends Pick<TemporaryContext, "onPlan" | "onAnswer"> {
  log: Log;
  /** Call it once the gate has closed. */
  summarize(): Promise<void>;
}

export function openRunLog(terminal: SharedTerminal, { json, summary }: LocalOptions): RunLog {
  const { stderr } = process;
  const activity = new Activity();
  let served: Plan | undefined;
  const log = createLog({
    write(text) {
      const line: LogLine = JSON.parse(text);
      const refused = line.event === "egress_block";
      if (refused || line.event === "egress_allow") activity.note(line as unknown as EgressRecord);
      if (json) terminal.report(text, "hold");
      else if (refused) terminal.report(readable(line, stderr), summary ? "drop" : "hold");
      else if (line.level !== "info" || NOTES.includes(line.event)) terminal.report(readable(line, stderr), "hold");
    },
  });
  return {
    log,
    onPlan(plan) {
      served = plan;
    },
    onAnswer: (question, answer) => activity.noteAnswer(question, answer),
    async summarize() {
      await terminal.close();
      const config = served?.namespaces.find(({ name }) => name === served?.home);
      if (!summary || !served || !config || activity.entries.length === 0) return;
      const { summaryOf } = await import("../summary/summary.ts");
      stderr.write(summaryOf(activity, { ...served, config }, json));
    },
  };
}
