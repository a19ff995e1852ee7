// A trace as data for people and scripts, with the file and line of each rule in it.
import type { Policy } from "../../crds/common.ts";
import type { RateLimit, Rule, TargetRef } from "../../crds/gated-action-policy.ts";
import { SELF_HOST } from "../../crds/names.ts";
import { hostMatches } from "../../lib/destination/host.ts";
import { formatEndpoint } from "../../lib/endpoint.ts";
import { deciderOf, type Verdict } from "../../lib/policy/judge/verdict.ts";
import { type GatedRule, nameOf } from "../../lib/policy/match/policy-set.ts";
import { isFloor } from "../../lib/policy/model/config.ts";
import { type Cause, describeCauses, names } from "../../lib/policy/model/history.ts";
import { type FieldPath, fieldName } from "../../lib/policy/model/problem.ts";
import { byWildcard } from "../../lib/policy/protocols/mcp/changes.ts";
import { totalOf } from "../../lib/policy/rules/rate-limit.ts";
import type { ActionVerdict } from "../../lib/policy/rules/weigh.ts";
import type { RefusalCode } from "../../lib/refusals/codes.ts";
import { formatPlace, type Place } from "../manifests/diagnostic.ts";
import { type Manifests, resourceName } from "../manifests/load.ts";
import type { Trace } from "./trace.ts";

export interface ExplainedRule extends Partial<Place>, Pick<Rule, "when" | "approvers"> {
  /** A label such as shop#2, "default" or "ambiguous". A written rule comes with its `file`, `line`, `when` and `approvers`. */
  rule: string;
}

export interface ExplainedAction extends ExplainedRule {
  /** The action's id. */
  id: string;
  /** What it does. */
  description?: string;
  /** Its verdict. */
  policy: Policy;
  /** The other rules that give this policy. An approval must satisfy them too. */
  also: ExplainedRule[];
  /** Why the gate cannot tell what the request does. */
  unclear?: string;
  /** The action that it is then judged as. */
  might?: string;
  /** The condition that could not be evaluated, if the policy is owed to that. */
  unevaluated?: ActionVerdict["unevaluated"];
  /** Whose action it is, if that is a target with a shorter URL than the owner's. */
  target?: TargetRef;
}

/** A rule whose rate limit the request counts against, and how much. */
export interface ExplainedRate extends RateLimit {
  rule: string;
  /** Absent for tokens, and for an amount that cannot be read. */
  counts?: number;
}

export interface Explanation {
  /** A request that is refused for any reason is DENY. */
  policy: Policy;
  /** One sentence. */
  why: string;
  /** The refusal's code. */
  error?: RefusalCode;
  /** The word that the log would have. */
  detail?: string;
  /** The sandbox's namespace. */
  namespace: string;
  /** The EgressPolicy's `name`, whether it `allowed` the host or `asks`, and its `rule`. Without a `file`, it is the assumed one. */
  egress?: Partial<Place> & {
    name: string;
    allowed: boolean;
    asks?: boolean;
    rule?: string;
    host?: string;
    preset?: string;
    secret?: string;
    when?: string;
  };
  /** spliced, intercepted, or plain for HTTP. */
  connection?: Trace["connection"];
  /** Set if it goes through the parent proxy, which is given the host's name or the address that the gate has checked. */
  parentProxy?: { address: string; given: "name" | "address" };
  /** The target that decided. */
  target?: Partial<Place> & TargetRef;
  /** The target with the longest URL, where a wider one decided. */
  owner?: Partial<Place> & TargetRef;
  /** Strictest first. */
  actions: ExplainedAction[];
  /** What a policy in Audit mode would decide. */
  audit?: ExplainedAction;
  /** Why that is not known. */
  auditSkipped?: Verdict["auditSkipped"];
  /** The budgets that it counts against: each with its `rule`, its fields, and how much it `counts`. */
  rateLimits?: ExplainedRate[];
  /** Set for a call that asks once its MCP server has changed the tool. "added" is for one that also asks if it is new. */
  asksIf?: ("changed" | "added")[];
  /** The patterns of `did` that it makes true. */
  remembered?: string[];
  /** What a user who has not connected would get, where that differs. */
  notConnected?: Pick<Explanation, "policy" | "error">;
}

type Placed = Pick<Manifests, "places">;

export const at = ({ file, line }: Partial<Place>): string => (file ? ` (${formatPlace({ file, line })})` : "");

function egressOf({ places }: Placed, { context, origin, destination, rule, asksHost }: Trace): Explanation["egress"] {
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
    when: deciding?.when,
    ...places.get(resourceName("EgressPolicy", egress))?.(["spec", ...path]),
  };
}

function actionOf(manifests: Placed, namespace: string, verdict: Verdict, action: ActionVerdict): ExplainedAction {
  const { id, description, policy, rule, rules, unclear, might, unevaluated, target: of } = action;
  const target = verdict.wider.find(({ kind, name }) => kind === of?.kind && name === of.name) ?? verdict.target;
  const placeIn = (kind: string, name: string, ...path: FieldPath): Place | undefined =>
    manifests.places.get(resourceName(kind, { namespace, name }))?.(["spec", ...path]);
  const explained = ({ label, written: { when, approvers } }: GatedRule): ExplainedRule => {
    // The platform's rules have their kind in their labels.
    const [, kind = "GatedActionPolicy", name = "", number] = /^(?:(\w+)\/)?(.*)#(\d+)$/.exec(label) ?? [];
    return { rule: label, when, approvers, ...placeIn(kind, name, "rules", Number(number) - 1) };
  };
  const written = rules.map(explained);
  const own = rule === "default" && !isFloor(target) ? target.actions.findIndex((any) => any.id === (might ?? id)) : -1;
  const deciding = written.find((any) => any.rule === rule) ?? {
    rule,
    ...(own >= 0 && placeIn(target.kind, target.name, "actions", own)),
  };
  const also = written.filter((any) => any !== deciding);
  return { id, description, policy, ...deciding, also, unclear, might, unevaluated, target: of };
}

function ratesOf({ target, wider, rated, policy }: Verdict): ExplainedRate[] | undefined {
  if (!rated || policy === "DENY") return undefined;
  return [target, ...wider]
    .flatMap(({ policies }) => policies)
    .flatMap(({ rules }) => rules)
    .flatMap(({ label, written: { rateLimit } }) => {
      const units = rated.get(label);
      if (!rateLimit || !units) return [];
      const total = rateLimit.tokens ? undefined : totalOf(units);
      return { rule: label, ...rateLimit, counts: typeof total === "number" ? total : undefined };
    });
}

function rulingOf({ id, policy, rule, target }: ActionVerdict): string {
  const action = target ? `${id} of ${nameOf(target)}` : id;
  if (rule === "default") return `No rule decides ${action}, and its default is ${policy}`;
  if (rule === "ambiguous") return "The gate cannot be sure how the origin reads this request, so it asks";
  return `Rule ${rule} makes ${action} ${policy}`;
}

const failureOf = ({ rule, cause }: NonNullable<ActionVerdict["unevaluated"]>): string =>
  `the condition of ${rule ?? "a route"} could not be evaluated: ${cause}`;

function rememberedOf({ context, verdict }: Trace): string[] | undefined {
  const actions = verdict?.remembered;
  return actions && context?.history?.patterns.filter((pattern) => actions.some(({ name }) => names(pattern, name)));
}

const after = (because?: Cause[]): string => (because ? `, because ${describeCauses(because)}` : "");

function whyOf({ origin, destination, verdict, refusal, asksHost, over }: Trace): string {
  const [action] = verdict?.actions ?? [];
  // The rest of a refusal is advice for the agent.
  if (refusal && action?.policy !== "DENY") return refusal.message.replace(/(?<=\.) .*/s, "");
  if (over && !refusal) return `${Object.values(over)[0]} A person is asked.`;
  if (asksHost && verdict?.policy !== "ASK")
    return `A person is asked about ${origin?.host}, once for each session${after(destination?.because)}.`;
  if (action?.unclear) {
    return `The gate cannot tell what this does, because ${action.unclear}. It is judged as ${action.might ?? action.id}.`;
  }
  if (verdict && isFloor(verdict.target) && verdict.policy === "ALWAYS" && (action?.rule ?? "default") === "default")
    return `No app or MCP server owns this URL, and no enforced rule of ${nameOf(verdict.target)} holds it up.`;
  if (action?.rule === "default" && action.policy === "ALWAYS" && verdict?.target.credential.state === "unconnected")
    return `No rule decides ${action.id}, and without a credential nobody is asked.`;
  if (action)
    return `${rulingOf(action)}${action.unevaluated ? `, because ${failureOf(action.unevaluated)}` : after(action.because)}.`;
  if (origin?.host === SELF_HOST) return "The gate answers this itself, whatever the policies say.";
  if (verdict?.socket) return "It starts no operation, so it needs no rule.";
  return verdict
    ? "It calls no tool, so it needs no rule."
    : "No app or MCP server owns this URL, so no action is gated.";
}

function parentProxyOf({ route, connection, refusal }: Trace): Explanation["parentProxy"] {
  if (!route?.via || refusal) return undefined;
  const { proxy, trusted } = route.via;
  return { address: formatEndpoint(proxy), given: trusted || connection === "intercepted" ? "name" : "address" };
}

const outcomeOf = ({ refusal, asksHost, verdict }: Trace): Pick<Explanation, "policy" | "error"> => ({
  policy: refusal ? "DENY" : asksHost ? "ASK" : (verdict?.policy ?? "ALWAYS"),
  error: refusal?.code,
});

function asksIf({ target, policy, actions }: Verdict): Explanation["asksIf"] {
  if (target.kind !== "MCPServer" || target.trustToolChanges || policy !== "ALWAYS" || actions.length === 0)
    return undefined;
  return actions.some(byWildcard) ? ["changed", "added"] : ["changed"];
}

export function explanationOf(manifests: Placed, trace: Trace): Explanation {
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
    parentProxy: parentProxyOf(trace),
    notConnected: other.policy === policy && other.error === error ? undefined : other,
  } as const;
  if (!verdict) return { ...head, actions: [] };
  const decider = deciderOf(verdict);
  const placed = ({ kind, name }: TargetRef): Explanation["target"] => ({
    kind,
    name,
    ...manifests.places.get(resourceName(kind, { namespace, name }))?.(["metadata", "name"]),
  });
  const explained = (action: ActionVerdict): ExplainedAction => actionOf(manifests, namespace, verdict, action);
  return {
    ...head,
    target: placed(decider),
    owner: decider === verdict.target ? undefined : placed(verdict.target),
    actions: verdict.actions.map(explained),
    audit: verdict.audit && explained(verdict.audit),
    auditSkipped: verdict.auditSkipped,
    rateLimits: ratesOf(verdict),
    asksIf: asksIf(verdict),
    remembered: refusal ? undefined : rememberedOf(trace),
  };
}
