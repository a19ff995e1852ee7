// The rules at the end of a summary, as YAML: first lines for the policies that exist, then whole manifests.
import type { AnswerSuggestions, RuleSuggestion } from "../../lib/history/suggest-answered.ts";
import type { ClusterConfig, NamespaceConfig } from "../../lib/policy/model/config.ts";
import { clip } from "../client/print.ts";
import { type Manifests, resourceName } from "../manifests/load.ts";
import { comment, flow, head, item } from "../suggest/manifests.ts";
import { WITH_FILE } from "../with/with.ts";

/** A grant lets a sandbox have any number of requests approved. */
const MAX_RULES = 50;

export interface Policies extends Pick<Manifests, "places"> {
  cluster: ClusterConfig;
  config: NamespaceConfig;
  /** Whether the manifests have no EgressPolicy, so that the default holds. */
  assumesEgress: boolean;
}

function items(values: object[]): string[] {
  const more = values.length - MAX_RULES;
  return [...values.slice(0, MAX_RULES).map(item), ...(more > 0 ? [comment(`and ${more} more`, "    ")] : [])];
}

function insertion({ places }: Policies, kind: string, metadata: { name: string; namespace?: string }): string {
  const file = places.get(resourceName(kind, metadata))?.([]).file;
  const where = file === WITH_FILE ? "which --print writes out for use with -f" : `in ${file}`;
  return `Add to the ${kind} ${metadata.name}, ${where},`;
}

function additions({ policies, egress }: AnswerSuggestions, known: Policies): string[] {
  const lines = policies
    .filter(({ before }) => before)
    // A later rule first, so that each number is still right when its turn comes.
    .toSorted((one, other) => (other.before ?? 0) - (one.before ?? 0))
    .flatMap(({ policy, before, rules }) => {
      const where = insertion(known, "GatedActionPolicy", { name: policy, namespace: known.config.name });
      return [comment(`${where} before its rule ${before}:`), ...items(rules)];
    });
  if (!egress || known.assumesEgress) return lines;
  const where = insertion(known, "EgressPolicy", { name: egress.policy });
  return [...lines, comment(`${where} before the rule that asks:`), ...items(egress.hosts)];
}

function newPolicy({ targetRef, policy, rules }: RuleSuggestion, namespace: string): string[] {
  const top = head("GatedActionPolicy", { name: policy, namespace });
  return [...top, `  targetRef: ${flow(targetRef)}`, "  rules:", ...items(rules)];
}

function manifests({ policies, egress }: AnswerSuggestions, { config, assumesEgress }: Policies): string[] {
  const lines = policies.flatMap((policy) => (policy.before ? [] : newPolicy(policy, config.name)));
  if (egress && assumesEgress) {
    const top = head("EgressPolicy", { name: egress.policy });
    lines.push(...top, "  namespaceSelector: {}", "  allow:", ...items(egress.hosts), ...egress.kept.map(item));
  }
  return lines.length > 0 ? [comment("Save in a file, and add that with -f:"), ...lines] : [];
}

export function ruleLines(suggestions: AnswerSuggestions, known: Policies): string[] {
  const lines = [...additions(suggestions, known), ...manifests(suggestions, known)];
  const lead = "These rules would save the questions next time. They allow any content, so read them first:";
  const declined = suggestions.declined
    .slice(0, MAX_RULES)
    .map(({ target, action, why }) => comment(`No rule for ${target} ${clip(action, 48)}: ${why}.`));
  return [...(lines.length > 0 ? ["", lead, ...lines] : []), ...declined];
}
