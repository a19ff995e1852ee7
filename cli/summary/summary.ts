// What `run` says when its command has ended.
import { suggestFromAnswers } from "../../lib/history/suggest-answered.ts";
import { atMost, printable } from "../../lib/terminal-text.ts";
import { costOf, describeTokens } from "../../lib/usage/tokens.ts";
import { clip, jsonText } from "../client/print.ts";
import { painter, type Style } from "../painter.ts";
import type { Activity, Entry, Outcome } from "./activity.ts";
import { type Policies, ruleLines } from "./rules.ts";

const MAX_LINES = 10;
const MAX_ITEMS = 8;

const SECTIONS: [Outcome, string, Style][] = [
  ["approved", "Approved", "cyan"],
  ["allowed", "Allowed", "green"],
  ["refused", "Refused", "red"],
  ["failed", "Failed", "yellow"],
];

function describe({ target, host = "unknown host", actions, reason, rule, status, count }: Entry): string {
  const names = actions.map((id) => clip(id.startsWith(`${target}.`) ? id.slice(`${target}.`.length) : id, 48));
  const what = target ? atMost(3, names).join(" + ") || "other requests" : clip(host, 64);
  const notes = [reason, rule && `rule ${rule}`, status && `answered ${status}`].filter(Boolean).join(", ");
  return `${what}${count > 1 ? ` ×${count}` : ""}${notes ? ` (${printable(notes)})` : ""}`;
}

/** A line for each resource of a target, and one for all other hosts. */
function linesOf(entries: Entry[]): string[] {
  const places = new Map<string, string[]>();
  for (const entry of entries.toSorted((one, other) => Number(!one.target) - Number(!other.target))) {
    const { target = "hosts", resource } = entry;
    const place = `${clip(target, 32)}${resource ? ` ${clip(resource, 64)}` : ""}`;
    places.set(place, [...(places.get(place) ?? []), describe(entry)]);
  }
  const lines = [...places].map(([place, items]) => `${place}: ${atMost(MAX_ITEMS, items).join(", ")}`);
  return atMost(MAX_LINES, lines);
}

/** With `json`, one line of the log. */
export function summaryOf(activity: Activity, policies: Policies, json?: boolean): string {
  const { counts, entries, answers } = activity;
  const models = [...activity.tokens].sort(([, one], [, other]) => costOf(other) - costOf(one));
  const suggestions = suggestFromAnswers(policies.cluster, policies.config, answers);
  if (json) {
    const line = { level: "info", time: new Date().toISOString(), event: "summary" };
    const tokens = models.map(([model, used]) => ({ model, ...used }));
    return jsonText({ ...line, counts, requests: entries, tokens, suggestions });
  }
  const paint = painter(process.stderr);
  const total = Object.values(counts).reduce((sum, count) => sum + count);
  const parts = SECTIONS.flatMap(([result]) => (counts[result] > 0 ? `${counts[result]} ${result}` : []));
  const sections = SECTIONS.flatMap(([result, title, style]) =>
    linesOf(entries.filter((entry) => entry.result === result)).map(
      (line, index) => `  ${paint(style, (index === 0 ? title : "").padEnd(9))} ${line}`,
    ),
  );
  const used = models.map(([model, tokens]) => `${clip(model, 48)}: ${describeTokens(tokens)}`);
  for (const [index, line] of atMost(MAX_LINES, used).entries())
    sections.push(`  ${paint("bold", (index === 0 ? "Tokens" : "").padEnd(9))} ${line}`);
  // The command may have left the cursor anywhere in a line, and the text in any colour.
  const fresh = process.stderr.isTTY ? "\x1b[0m\n" : "";
  const title = paint("bold", `tidegate: ${total} ${total === 1 ? "request" : "requests"}: ${parts.join(", ")}`);
  return `${fresh}${[title, ...sections, ...ruleLines(suggestions, policies)].join("\n")}\n`;
}
