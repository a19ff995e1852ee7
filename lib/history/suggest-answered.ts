// From the questions of one run to the rules that would have answered them. A rule reaches no further than a session
// grant from the same card, and for a push no further than its ref.

import type { AllowRule } from "../../crds/egress-policy.ts";
import type { Rule, TargetRef } from "../../crds/gated-action-policy.ts";
import type { ApprovalRequest, AskedAction } from "../approvals/request.ts";
import { nameOf } from "../policy/match/policy-set.ts";
import type { ClusterConfig, NamespaceConfig, TargetConfig } from "../policy/model/config.ts";
import { isFloor, isShared } from "../policy/model/config.ts";
import type { Detail } from "../policy/protocols/protocol.ts";
import { UNSPECIFIED } from "../policy/rules/weigh.ts";
import { PLAIN_NAME } from "./suggest-actions.ts";
import { suggestEgress } from "./suggest-egress.ts";
import { unusedName } from "./suggestion.ts";
import { ANSWERED, ANSWERED_READ, TallySheet } from "./tallies.ts";

/** Nothing that needs an escape in a condition, or that a reviewer could misread. */
const PLAIN_VALUE = /^[\w.:/@#+=, -]{1,200}$/;

export interface Answered extends Pick<ApprovalRequest, "target" | "actions" | "details"> {
  answer: "approved" | "read_only" | "rejected";
}

export interface RuleSuggestion {
  targetRef: TargetRef;
  policy: string;
  /** The number of the rule that asked, which these must precede. Without one, the policy is new. */
  before?: number;
  rules: Rule[];
}

export interface AnswerSuggestions {
  policies: RuleSuggestion[];
  /** `hosts` go before the rules of the EgressPolicy, of which `kept` has the presets and the ASK rules. */
  egress?: { policy: string; hosts: Partial<AllowRule>[]; kept: Partial<AllowRule>[] };
  /** Approved actions that get no rule. */
  declined: { target: string; action: string; why: string }[];
}

/** The terms of a condition that holds for just this part of a request, or why there are none. */
function termsOf({ about, params, git, graphql }: Detail, { resources = [] }: AskedAction): string[] | string {
  if (!about && graphql && resources.length > 0) return "no condition names what it acts on";
  const values = Object.entries(about ?? params).map(([name, value]) => [`params.${name}`, value]);
  if (git?.ref) values.push(["git.ref", git.ref]);
  if (!values.every(([name = "", value = ""]) => /^[\w.]+$/.test(name) && PLAIN_VALUE.test(value)))
    return "what it acts on has no plain name";
  const risk = git?.delete ? ["git.delete"] : git?.force ? ["git.force"] : [];
  return [...values.map(([name, value]) => `${name} == "${value}"`), ...risk];
}

type Placed = Omit<RuleSuggestion, "rules"> & { rule: Rule };

/** The rule that goes before the one with this label, or with none into a new policy. */
function place({ kind, name, policies }: TargetConfig, detail: Detail, own: string[], label = ""): Placed {
  const [, policy, number] = /^(.*)#(\d+)$/.exec(label) ?? [];
  const asking = policies.find((one) => one.name === policy)?.rules[Number(number) - 1];
  // So that it takes nothing from the rules after the one that asked.
  const terms = asking?.when ? [...own, `(${asking.when})`] : [...own];
  // An ALWAYS that names a risk would cover it.
  if (detail.git?.ref && /\bgit\.(force|delete)\b/.test(asking?.when ?? "") && !detail.git.delete)
    terms.push(detail.git.force ? "!git.delete" : "!git.force && !git.delete");
  const when = terms.join(" && ") || undefined;
  return {
    targetRef: { kind, name },
    policy: policy ?? unusedName(`approved-${kind === "MCPServer" ? "mcp" : "app"}-${name}`, policies),
    before: asking && Number(number),
    rule: { action: detail.action, policy: "ALWAYS", when, rateLimit: asking?.rateLimit },
  };
}

/** A rule for each policy that asks, since the strictest wins; or why there is none. */
function propose(target: TargetConfig, action: AskedAction, detail: Detail): Placed[] | string {
  const { id, approvers, grantable } = action;
  if (!PLAIN_NAME.test(id)) return "its name is not a plain one";
  if (id === UNSPECIFIED) return "it can be any request; write an action for it";
  if (action.target && isFloor(action.target)) return `the platform's ${nameOf(action.target)} asks about it`;
  if (isShared(target)) return "the platform shares this app, and a namespace can only tighten its rules";
  if (action.target) return `${action.target.name}, whose URL is shorter, asks about it`;
  if (approvers.length > 0 || !grantable) return "each such request needs an approval of its own";
  const { askedBy } = detail;
  // A policy gets past a rule that asks only if its condition has failed.
  if (!askedBy || new Set(askedBy.map((label) => label.split("#")[0])).size < askedBy.length)
    return "the gate could not evaluate a condition, or tell what it does";
  const terms = termsOf(detail, action);
  if (typeof terms === "string") return terms;
  return askedBy.length > 0
    ? askedBy.map((label) => place(target, detail, terms, label))
    : [place(target, detail, terms)];
}

function suggestHosts(cluster: ClusterConfig, config: NamespaceConfig, all: Answered[]): AnswerSuggestions["egress"] {
  const sheet = new TallySheet();
  for (const { target, answer } of all) {
    if (target.kind !== "Host" || answer === "rejected") continue;
    sheet.row(config.uid, answer === "read_only" ? ANSWERED_READ : ANSWERED, target.name, new Date()).approved++;
  }
  const egress = suggestEgress(cluster, config, sheet.rows());
  const hosts = egress?.hosts.flatMap(({ allow }) => allow) ?? [];
  return egress && hosts.length > 0 ? { policy: egress.narrows, hosts, kept: egress.kept } : undefined;
}

export function suggestFromAnswers(
  cluster: ClusterConfig,
  config: NamespaceConfig,
  all: Answered[],
): AnswerSuggestions {
  const proposals = all.flatMap(({ target: { kind, name }, actions, details = [], answer }) => {
    const target = config.targets.find((one) => one.kind === kind && one.name === name);
    return details.flatMap((detail) => {
      const own = actions.filter(({ id, policy }) => id === detail.action && policy === "ASK");
      // An action may have several entries, and no rule should rest on the mildest.
      const action = own.find(({ grantable, approvers }) => !grantable || approvers.length > 0) ?? own[0];
      if (!target || !action || detail.policy !== "ASK") return [];
      return { answer, target: name, action: action.id, proposal: propose(target, action, detail) };
    });
  });
  const keyOf = ({ proposal }: (typeof proposals)[number]): string => JSON.stringify(proposal);
  const rejected = new Set(proposals.filter(({ answer }) => answer === "rejected").map(keyOf));
  const policies = new Map<string, RuleSuggestion>();
  const declined = new Map<string, AnswerSuggestions["declined"][number]>();
  const seen = new Set<string>();
  for (const one of proposals.filter(({ answer }) => answer !== "rejected")) {
    const { target, action, proposal } = one;
    if (typeof proposal === "string" || rejected.has(keyOf(one))) {
      const why = typeof proposal === "string" ? proposal : "it was also rejected";
      declined.set(`${target} ${action}`, { target, action, why });
    } else if (!seen.has(keyOf(one))) {
      seen.add(keyOf(one));
      for (const { rule, ...where } of proposal) {
        const known = policies.get(JSON.stringify(where))?.rules ?? [];
        policies.set(JSON.stringify(where), { ...where, rules: [...known, rule] });
      }
    }
  }
  return {
    policies: [...policies.values()],
    egress: suggestHosts(cluster, config, all),
    declined: [...declined.values()],
  };
}
