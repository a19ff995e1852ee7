import { createLog, type Log } from "../../lib/log.ts";
import { printable } from "../../lib/terminal-text.ts";
import { painter, type Style } from "../painter.ts";

export interface LogLine {
  level: string;
  time: string;
  event?: string;
  msg?: string;
  [field: string]: unknown;
}

const EVENTS: Record<string, [string, Style]> = {
  egress_allow: ["allowed", "green"],
  egress_block: ["refused", "red"],
  approval_requested: ["waiting", "yellow"],
  approval_decided: ["decided", "cyan"],
  stop: ["stopped", "red"],
  resume: ["resumed", "green"],
};
const LEVELS: Record<string, [string, Style]> = { warn: ["warning", "yellow"], error: ["error", "red"] };

function details(fields: Record<string, unknown>): string[] {
  return Object.entries(fields).flatMap(([name, value]) => {
    const text = typeof value === "object" && !Array.isArray(value) ? JSON.stringify(value) : String(value);
    return value === undefined || value === null || text === "" ? [] : [`${name}=${text}`];
  });
}

export function readable(line: LogLine, stream: NodeJS.WriteStream): string {
  const paint = painter(stream);
  const { level, time, event = "", msg, namespace, sandbox, method, host, ...rest } = line;
  const [label, style] = EVENTS[event] ?? LEVELS[level] ?? ["note", "dim"];
  const who = sandbox && sandbox !== "local" ? `${namespace}/${sandbox}` : undefined;
  const words = EVENTS[event] ? [who, method, host, ...details(rest), msg] : msg ? [msg] : [event, ...details(rest)];
  // A diagnostic names its own severity, which the label has said already.
  const text = words
    .filter(Boolean)
    .join(" ")
    .replace(event === "config_problem" ? `: ${label}` : "", "");
  // Only our own messages have several lines. A sandbox's line break must not start a line of the log.
  const lines = event === "config_rejected" ? text.split("\n") : [text];
  const clock = new Date(time).toTimeString().slice(0, 8);
  return `${paint("dim", clock)} ${paint(style, label.padEnd(7))} ${lines.map(printable).join("\n  ")}\n`;
}

/** A log that keeps its lines back until `release`, so that something else can be printed first. */
export function heldLog(write: (json: string) => void): { log: Log; release(): void } {
  let held: string[] | undefined = [];
  return {
    log: createLog({ write: (json) => (held ? held.push(json) : write(json)) }),
    release() {
      for (const json of held ?? []) write(json);
      held = undefined;
    },
  };
}
