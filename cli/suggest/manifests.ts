// Suggestions as YAML. Each line that they propose, or decline to, stands under a comment with its evidence.
import { Document } from "yaml";
import { API_VERSION } from "../../crds/names.ts";
import type { Suggestions } from "../../lib/history/suggest.ts";
import type { PolicySuggestion } from "../../lib/history/suggest-actions.ts";
import type { EgressSuggestion, HostSuggestion } from "../../lib/history/suggest-egress.ts";
import type { Evidence } from "../../lib/history/suggestion.ts";
import { COUNTS, type Count } from "../../lib/history/tallies.ts";
import { printable } from "../../lib/terminal-text.ts";

const WORDS: Record<Count, string> = {
  allowed: "allowed",
  spliced: "spliced",
  approved: "approved by a person",
  granted: "covered by a grant",
  rejected: "rejected",
  expired: "expired",
  denied: "refused",
};

const NO_ROOM =
  "It has no effect yet: give it a priority above that one's, and below those of policies for particular pods.";

/** Sandboxes name tools and hosts, and a line break would end the comment. */
export const comment = (text: string, indent = ""): string => `${indent}# ${printable(text)}`;

/** Kubernetes reads YAML 1.1, in which a tool called "no" would be a boolean. */
export const flow = (value: unknown): string =>
  new Document(value, { flow: true, version: "1.1" })
    .toString({ directives: false, lineWidth: 0, flowCollectionPadding: false })
    .trim();

export const item = (value: unknown): string => `    - ${flow(value)}`;

function grounds(evidence: Evidence, why?: string): string {
  const counts = COUNTS.flatMap((count) => (evidence[count] > 0 ? `${evidence[count]} ${WORDS[count]}` : []));
  const days = [...new Set([evidence.first, evidence.last].map((time) => time.slice(0, 10)))].join(" to ");
  return `${counts.join(", ") || "asked for"}, ${days}${why ? `; ${why}` : ""}.`;
}

export const head = (kind: string, metadata: object): string[] => [
  "---",
  `apiVersion: ${API_VERSION}`,
  `kind: ${kind}`,
  `metadata: ${flow(metadata)}`,
  "spec:",
];

function policyLines(namespace: string, { name, targetRef, actions }: PolicySuggestion): string[] {
  const declined = actions.flatMap(({ action, policy, why, evidence }) =>
    policy ? [] : comment(`No rule for ${targetRef.name} ${JSON.stringify(action)}: ${grounds(evidence, why)}`),
  );
  const rules = actions.flatMap(({ action, policy, why, evidence }) =>
    policy ? [comment(grounds(evidence, why), "    "), item({ action, policy })] : [],
  );
  if (rules.length === 0) return declined;
  return [
    ...head("GatedActionPolicy", { name, namespace }),
    `  targetRef: ${flow(targetRef)}`,
    "  rules:",
    ...rules,
    ...declined,
  ];
}

function egressLines(
  namespace: string,
  { name, narrows, takesOver, incomplete, settings: { deny: denied, ...settings }, hosts, kept }: EgressSuggestion,
): string[] {
  const declined = hosts.flatMap(({ destination, allow, deny, why, evidence }) =>
    allow.length > 0 || deny ? [] : comment(`No rule for ${JSON.stringify(destination)}: ${grounds(evidence, why)}`),
  );
  const list = (key: string, entriesOf: (host: HostSuggestion) => unknown[], last: unknown[] = []): string[] => {
    const lines = hosts.flatMap((host) =>
      entriesOf(host).length > 0
        ? [comment(grounds(host.evidence, host.why), "    "), ...entriesOf(host).map(item)]
        : [],
    );
    return lines.length + last.length > 0 ? [`  ${key}:`, ...lines, ...last.map(item)] : [];
  };
  if (!hosts.some(({ allow, deny }) => allow.length > 0 || deny)) return declined;
  const lines = [
    ...head("EgressPolicy", { name }),
    comment(`This narrows ${narrows}.`, "  "),
    ...(takesOver ? [] : [comment(NO_ROOM, "  ")]),
    `  namespaceSelector: ${flow({ matchLabels: { "kubernetes.io/metadata.name": namespace } })}`,
    ...Object.entries(settings).flatMap(([key, value]) => (value === undefined ? [] : `  ${key}: ${flow(value)}`)),
    ...list("deny", ({ deny }) => (deny ? [deny] : []), denied),
    ...list("allow", (host) => host.allow, kept),
    ...list("internal", ({ internal }) => (internal ? [internal] : [])),
    ...declined,
  ];
  if (!incomplete) return lines;
  const why = `The policy below lacks parts of ${narrows} that you may not read. Ask the platform team to run this command.`;
  return [why, ...lines].map((line) => comment(line));
}

export function manifestsOf(all: Suggestions[]): string {
  const lines = all.flatMap(({ namespace, policies, egress }) => [
    ...policies.flatMap((policy) => policyLines(namespace, policy)),
    ...(egress ? egressLines(namespace, egress) : []),
  ]);
  if (lines.length === 0) return "";
  const preface = [
    "Suggested from what sandboxes have done, and so partly chosen by them. Read each line before you commit it.",
    "An action that has no rule here keeps its verdict. A host that has none is refused, unless a preset or an ASK covers it.",
  ];
  return `${[...preface.map((text) => comment(text)), ...lines].join("\n")}\n`;
}
