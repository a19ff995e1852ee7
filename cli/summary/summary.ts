// What `run` says when its command has ended.
import type { AllowRule } from "../../crds/egress-policy.ts";
import { type AnswerSuggestions, type RuleSuggestion, suggestFromAnswers } from "../../lib/history/suggest-answered.ts";
import type { ClusterConfig, NamespaceConfig } from "../../lib/policy/model/config.ts";
import { printable } from "../../lib/terminal-text.ts";
import { clip, jsonText } from "../client/print.ts";
import { painter, type Style } from "../painter.ts";
import { comment, flow, head, item } from "../suggest/manifests.ts";
import type { Activity, Entry, Outcome } from "./activity.ts";

const MAX_LINES = 10;
const MAX_ITEMS = 8;

const SECTIONS: [Outcome, string, Style][] = [
  ["approved", "Approved", "cyan"],
  ["allowed", "Allowed", "green"],
  ["refused", "Refused", "red"],
  ["failed", "Failed", "yellow"],
];

export interface Policies {
  cluster: ClusterConfig;
  config: NamespaceConfig;
  /** Whether the manifests have no EgressPolicy, so that the default holds. */
  assumesEgress: boolean;
}

function atMost(limit: number, texts: string[], more = (count: number): string => `and ${count} more`): string[] {
  return texts.length > limit ? [...texts.slice(0, limit), more(texts.length - limit)] : texts;
}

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

const items = (values: object[]): string[] =>
  atMost(MAX_LINES, values.map(item), (count) => comment(`and ${count} more, which --json lists`, "    "));

function policyLines({ targetRef, policy, before, rules }: RuleSuggestion, namespace: string): string[] {
  const place = before
    ? [comment(`In the GatedActionPolicy ${policy}, before its rule ${before}:`)]
    : [...head("GatedActionPolicy", { name: policy, namespace }), `  targetRef: ${flow(targetRef)}`, "  rules:"];
  return [...place, ...items(rules)];
}

function hostLines(policy: string, hosts: Partial<AllowRule>[], others?: Partial<AllowRule>[]): string[] {
  if (!others) return [comment(`In the EgressPolicy ${policy}, before the rule that asks:`), ...items(hosts)];
  return [
    ...head("EgressPolicy", { name: policy }),
    "  namespaceSelector: {}",
    "  allow:",
    ...items(hosts),
    ...others.map(item),
  ];
}

function ruleLines({ policies, egress, declined }: AnswerSuggestions, { config, assumesEgress }: Policies): string[] {
  const lines = [
    // A later rule first, so that each number is still right when its turn comes.
    ...policies
      .toSorted((one, other) => (other.before ?? 0) - (one.before ?? 0))
      .flatMap((policy) => policyLines(policy, config.name)),
    ...(egress ? hostLines(egress.policy, egress.hosts, assumesEgress ? egress.kept : undefined) : []),
  ];
  const none = declined.map(({ target, action, why }) => `No rule for ${target} ${clip(action, 48)}: ${why}.`);
  const lead = "These rules would save the questions next time. They allow any content, so read them first:";
  return [...(lines.length > 0 ? ["", lead, ...lines] : []), ...atMost(MAX_LINES, none).map((text) => comment(text))];
}

/** With `json`, one line of the log. */
export function summaryOf(activity: Activity, policies: Policies, json?: boolean): string {
  const { counts, entries, answers } = activity;
  const suggestions = suggestFromAnswers(policies.cluster, policies.config, answers);
  if (json) {
    const line = { level: "info", time: new Date().toISOString(), event: "summary" };
    return jsonText({ ...line, counts, requests: entries, suggestions });
  }
  const paint = painter(process.stderr);
  const total = Object.values(counts).reduce((sum, count) => sum + count);
  const parts = SECTIONS.flatMap(([result]) => (counts[result] > 0 ? `${counts[result]} ${result}` : []));
  const sections = SECTIONS.flatMap(([result, title, style]) =>
    linesOf(entries.filter((entry) => entry.result === result)).map(
      (line, index) => `  ${paint(style, (index === 0 ? title : "").padEnd(9))} ${line}`,
    ),
  );
  // The command may have left the cursor anywhere in a line, and the text in any colour.
  const fresh = process.stderr.isTTY ? "\x1b[0m\n" : "";
  const title = paint("bold", `tidegate: ${total} ${total === 1 ? "request" : "requests"}: ${parts.join(", ")}`);
  return `${fresh}${[title, ...sections, ...ruleLines(suggestions, policies)].join("\n")}\n`;
}
