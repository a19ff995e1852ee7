import { MAX_STEPS, within } from "../../step-budget.ts";
import { lookedUpOf } from "../lookups/findings.ts";
import { Reads } from "../lookups/reads.ts";
import type { Claims, Target } from "../match/policy-set.ts";
import type { TargetConfig } from "../model/config.ts";
import { AMBIGUOUS_PATH, type Unjudged } from "../protocols/protocol.ts";
import { type Subject, UNSPECIFIED } from "../rules/weigh.ts";
import { attribute, type Owned } from "./attribute.ts";
import { auditOf } from "./audit.ts";
import { judgeTarget, type Opinion } from "./judge-target.ts";
import { detailsOf, keptOf, withWider } from "./merge.ts";
import { usageOf } from "./usage.ts";
import type { JudgeInput, Judgement, Verdict } from "./verdict.ts";

export function mayUse({ users }: Pick<TargetConfig, "users">, user: string | undefined): boolean {
  return !users || (user !== undefined && users.includes(user));
}

function closedReasonOf(target: Target, { user }: Subject): Verdict["closedReason"] {
  if (target.closed) return { reason: "target_closed", why: target.closed };
  return mayUse(target, user) ? undefined : { reason: "user_not_listed", why: "this sandbox's user may not use it" };
}

export const TOO_COSTLY = {
  kind: "malformed",
  reason: "too_costly",
  why: "it holds too much for the conditions of its policies to be evaluated",
} as const;

/** Names what a request does and gives the verdict. It is pure: the same input always gets the same answer. */
export function judge(policySet: Claims, input: JudgeInput, steps: number = MAX_STEPS): Judgement {
  return within(steps, () => judgeFreely(policySet, input)) ?? TOO_COSTLY;
}

function judgeFreely(policySet: Claims, input: JudgeInput): Judgement {
  const attribution = attribute(policySet, input.request);
  if (attribution.kind === "unreadable") return AMBIGUOUS_PATH;
  if (attribution.kind !== "owned") return attribution;

  const { target, contained } = attribution;
  const wider = attribution.wider.map((any) => any.target);
  let closedReason = closedReasonOf(target, input.subject);
  for (const other of wider) closedReason ??= owedTo(other, closedReasonOf(other, input.subject));
  // A closed server's body is still read, so that a tool call is refused in a form that its client understands.
  if (closedReason && target.kind !== "MCPServer") {
    const methods = [input.request.method];
    return { kind: "verdict", target, wider, policy: "DENY", actions: [], contained, methods, closedReason };
  }
  const opinions = opinionsOn(attribution, input);
  if ("kind" in opinions) return opinions;
  const verdict = verdictOf(opinions, input, { wider, contained });
  if (verdict.policy !== "DENY" && opinions.some(({ matches }) => matches.some(({ findings }) => findings))) {
    const lookedUp = lookedUpOf(
      opinions.flatMap(({ matches }) => matches),
      input.request,
      input.body,
    );
    if (lookedUp && "kind" in lookedUp) return lookedUp;
    if (lookedUp) verdict.lookedUp = lookedUp;
  }
  return closedReason ? { ...verdict, policy: "DENY", actions: [], closedReason } : verdict;
}

const owedTo = ({ kind, name }: Target, reason: Verdict["closedReason"]): Verdict["closedReason"] =>
  reason && { ...reason, target: { kind, name } };

const denies = ({ closedReason, weighed }: Opinion): boolean => closedReason !== undefined || weighed.policy === "DENY";

/** The owner's opinion, and then those of the wider targets, up to the first that denies. */
function opinionsOn(owned: Owned, input: JudgeInput): [Opinion, ...Opinion[]] | Unjudged {
  const { kind, credential } = owned.target;
  const anonymous = kind === "ExternalApp" && input.bare && credential.state === "unconnected";
  const reads = new Reads(input);
  const own = judgeTarget(owned, input, reads, () => anonymous);
  if (own.kind !== "opinion") return own;
  const opinions: [Opinion, ...Opinion[]] = [own];
  for (const covered of owned.wider) {
    if (opinions.some(denies)) break;
    // A default of ASK means that nobody has decided. A narrower target has, if it names the same action or the wider none.
    const decided = new Set(opinions.flatMap(({ weighed }) => weighed.actions.map(({ id }) => id))).add(UNSPECIFIED);
    const opinion = judgeTarget(covered, input, reads, (action) => anonymous || decided.has(action));
    if (opinion.kind !== "opinion") return opinion;
    opinions.push({ ...opinion, closedReason: owedTo(opinion.target, opinion.closedReason) });
  }
  return opinions;
}

function verdictOf(
  opinions: [Opinion, ...Opinion[]],
  { body, request }: JudgeInput,
  { wider, contained }: Pick<Verdict, "wider" | "contained">,
): Verdict {
  const [own, ...others] = opinions;
  const { target, methods } = own;
  const weighed = withWider(own.weighed, others);
  const { actions, rated } = weighed;
  const closedReason = opinions.find((any) => any.closedReason)?.closedReason;
  const policy = closedReason ? "DENY" : weighed.policy;
  const verdict: Verdict = { kind: "verdict", target, wider, contained, methods, policy, actions, rated, closedReason };
  if (opinions.some(({ keep }) => keep)) Object.assign(verdict, keptOf(opinions, policy));
  const usage = usageOf(opinions, request);
  if (usage) verdict.usage = usage;
  if (policy !== "ALWAYS") Object.assign(verdict, detailsOf(opinions));
  if (!body && request.hasBody && policy !== "DENY") {
    const overrides = opinions.map((any) => any.overrides()).find(Boolean);
    if (overrides || opinions.some(({ documents }) => documents.missed)) verdict.unread = { overrides };
  }
  const audited = opinions.some(({ policies }) => policies.some(({ audit }) => audit));
  return audited ? Object.assign(verdict, auditOf(own, others, weighed)) : verdict;
}
