// A trace as data for people and scripts, with the file and line of each rule in it.
import type { Policy } from "../../crds/common.ts";
import type { RateLimit, Rule, TargetRef } from "../../crds/gated-action-policy.ts";
import { SELF_HOST } from "../../crds/names.ts";
import type { RefusalCode } from "../../dataplane/exchange/refusal.ts";
import { hostMatches } from "../../lib/destination/host.ts";
import type { Verdict } from "../../lib/policy/judge/verdict.ts";
import type { GatedRule, Target } from "../../lib/policy/match/policy-set.ts";
import { type FieldPath, fieldName } from "../../lib/policy/model/problem.ts";
import type { ActionVerdict } from "../../lib/policy/rules/weigh.ts";
import { formatPlace, type Place } from "../manifests/diagnostic.ts";
import { type Manifests, resourceName } from "../manifests/load.ts";
import type { Trace } from "./trace.ts";

export interface ExplainedRule extends Partial<Place>, Pick<Rule, "when" | "approvers"> {
  /** A label such as shop#2, "default" or "ambiguous". */
  rule: string;
}

export interface ExplainedAction extends ExplainedRule {
  id: string;
  description?: string;
  policy: Policy;
  /** The other rules that give this policy. An approval must satisfy them too. */
  also: ExplainedRule[];
  /** Why the gate cannot tell what the request does, and the action that it might be. */
  unclear?: string;
  might?: string;
}

/** A rule whose rate limit the request counts against, and how many times. */
export interface ExplainedRate extends RateLimit {
  rule: string;
  counts: number;
}

export interface Explanation {
  /** A request that is refused for any reason is DENY. */
  policy: Policy;
  /** One sentence. */
  why: string;
  /** What the agent would be told, and the word that the log would have. */
  error?: RefusalCode;
  detail?: string;
  namespace: string;
  /** Without a file, it is the policy that is assumed when the manifests hold none. */
  egress?: Partial<Place> & {
    name: string;
    allowed: boolean;
    asks?: boolean;
    rule?: string;
    host?: string;
    preset?: string;
    secret?: string;
  };
  connection?: Trace["connection"];
  target?: Partial<Place> & TargetRef;
  /** Strictest first. */
  actions: ExplainedAction[];
  /** What a policy in Audit mode would decide. */
  audit?: ExplainedAction;
  rateLimits?: ExplainedRate[];
  /** What a user who has not connected would get, where that differs. */
  notConnected?: Pick<Explanation, "policy" | "error">;
}

export const at = ({ file, line }: Partial<Place>): string => (file ? ` (${formatPlace({ file, line })})` : "");

function egressOf(
  { places }: Manifests,
  { context, origin, destination, rule, asksHost }: Trace,
): Explanation["egress"] {
  if (!context || origin?.host === SELF_HOST) return undefined;
  const { egress } = context;
  const deciding = rule ?? destination?.egressMatch.rules[0];
  const internal = destination?.egressMatch.internal;
  const lists = {
    deny: egress.deny.findIndex((pattern) => origin && hostMatches(pattern, origin.host)),
    allow: deciding ? egress.allow.indexOf(deciding) : -1,
    internal: internal ? egress.internal.indexOf(internal) : -1,
  };
  const path: FieldPath = Object.entries(lists).find(([, index]) => index >= 0) ?? [];
  return {
    name: egress.name,
    allowed: rule !== undefined,
    asks: asksHost,
    preset: deciding?.preset,
    rule: fieldName(path) || undefined,
    host: egress.deny[lists.deny] ?? (deciding?.host || undefined),
    secret: rule?.secret?.name,
    ...places.get(resourceName("EgressPolicy", egress))?.(["spec", ...path]),
  };
}

function actionOf(manifests: Manifests, namespace: string, target: Target, action: ActionVerdict): ExplainedAction {
  const { id, description, policy, rule, rules, unclear, might } = action;
  const placeIn = (kind: string, name: string, ...path: FieldPath): Place | undefined =>
    manifests.places.get(resourceName(kind, { namespace, name }))?.(["spec", ...path]);
  const explained = ({ label, written: { when, approvers } }: GatedRule): ExplainedRule => {
    const [name = "", number] = label.split("#");
    return { rule: label, when, approvers, ...placeIn("GatedActionPolicy", name, "rules", Number(number) - 1) };
  };
  const written = rules.map(explained);
  const own = rule === "default" ? target.actions.findIndex((any) => any.id === (might ?? id)) : -1;
  const deciding = written.find((any) => any.rule === rule) ?? {
    rule,
    ...(own >= 0 && placeIn(target.kind, target.name, "actions", own)),
  };
  return { id, description, policy, ...deciding, also: written.filter((any) => any !== deciding), unclear, might };
}

function ratesOf({ target, rated, policy }: Verdict): ExplainedRate[] | undefined {
  if (!rated || policy === "DENY") return undefined;
  return target.policies
    .flatMap(({ rules }) => rules)
    .flatMap(({ label, written: { rateLimit } }) => {
      const counts = rated.get(label)?.size;
      return rateLimit && counts ? { rule: label, ...rateLimit, counts } : [];
    });
}

function whyOf({ origin, verdict, refusal, asksHost }: Trace): string {
  const [action] = verdict?.actions ?? [];
  // The rest of a refusal is advice for the agent.
  if (refusal && action?.policy !== "DENY") return refusal.message.replace(/(?<=\.) .*/s, "");
  if (asksHost && verdict?.policy !== "ASK") return `A person is asked about ${origin?.host}, once for each session.`;
  if (action?.unclear) {
    return `The gate cannot tell what this does, because ${action.unclear}. It is judged as ${action.might ?? action.id}.`;
  }
  if (action?.rule === "default" && action.policy === "ALWAYS" && verdict?.target.credential.state === "unconnected")
    return `No rule decides ${action.id}, and without a credential nobody is asked.`;
  if (action?.rule === "default") return `No rule decides ${action.id}, and its default is ${action.policy}.`;
  if (action?.rule === "ambiguous") return `The gate cannot be sure how the origin reads this request, so it asks.`;
  if (action) return `Rule ${action.rule} makes ${action.id} ${action.policy}.`;
  if (origin?.host === SELF_HOST) return "The gate answers this itself, whatever the policies say.";
  if (verdict?.socket) return "It starts no operation, so it needs no rule.";
  return verdict
    ? "It calls no tool, so it needs no rule."
    : "No app or MCP server owns this URL, so no action is gated.";
}

const outcomeOf = ({ refusal, asksHost, verdict }: Trace): Pick<Explanation, "policy" | "error"> => ({
  policy: refusal ? "DENY" : asksHost ? "ASK" : (verdict?.policy ?? "ALWAYS"),
  error: refusal?.code,
});

export function explanationOf(manifests: Manifests, trace: Trace): Explanation {
  const { namespace, verdict, refusal, connection } = trace;
  const { policy, error } = outcomeOf(trace);
  const other = outcomeOf(trace.unconnected ?? trace);
  const head = {
    policy,
    why: whyOf(trace) + (trace.unjudged ? " That holds for the WebSocket, whose messages are not judged." : ""),
    error,
    detail: refusal?.detail,
    namespace,
    egress: egressOf(manifests, trace),
    connection,
    notConnected: other.policy === policy && other.error === error ? undefined : other,
  } as const;
  if (!verdict) return { ...head, actions: [] };
  const { kind, name } = verdict.target;
  const explained = (action: ActionVerdict): ExplainedAction => actionOf(manifests, namespace, verdict.target, action);
  return {
    ...head,
    target: { kind, name, ...manifests.places.get(resourceName(kind, { namespace, name }))?.(["metadata", "name"]) },
    actions: verdict.actions.map(explained),
    audit: verdict.audit && explained(verdict.audit),
    rateLimits: ratesOf(verdict),
  };
}
