import { MAX_STEPS, within } from "../../step-budget.ts";
import { type LookedUpMatch, lookedUpOf } from "../lookups/findings.ts";
import { Reads } from "../lookups/reads.ts";
import { methodReadings } from "../match/method-override.ts";
import type { Claims, Target } from "../match/policy-set.ts";
import { isFloor, isShared, type TargetConfig } from "../model/config.ts";
import { AMBIGUOUS_PATH, type Unjudged } from "../protocols/protocol.ts";
import { type Subject, UNSPECIFIED } from "../rules/weigh.ts";
import { attributeWithFloors, type Owned } from "./attribute.ts";
import { auditOf } from "./audit.ts";
import { judgeTarget, type Opinion } from "./judge-target.ts";
import { detailsOf, keptOf, withWider } from "./merge.ts";
import { rememberedOf } from "./remembered.ts";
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
  const attribution = attributeWithFloors(policySet, input.request);
  if (attribution.kind === "unreadable") return AMBIGUOUS_PATH;
  if (attribution.kind !== "owned") return attribution;

  const { target } = attribution;
  const contained = attribution.contained && !isFloor(target);
  const wider = attribution.wider.map((any) => any.target);
  let closedReason = closedReasonOf(target, input.subject);
  for (const other of wider) closedReason ??= owedTo(other, closedReasonOf(other, input.subject));
  // A closed server's body is still read, so that a tool call is refused in a form that its client understands.
  if (closedReason && target.kind !== "MCPServer") {
    const methods = [input.request.method];
    return { kind: "verdict", target, wider, policy: "DENY", actions: [], contained, methods, closedReason };
  }
  if (target.observes) {
    const methods = methodReadings(input.request);
    const verdict: Verdict = { kind: "verdict", target, wider, policy: "ALWAYS", actions: [], contained, methods };
    return Object.assign(verdict, auditOf([], attribution, input, verdict));
  }
  const opinions = opinionsOn(attribution, input);
  if ("kind" in opinions) return opinions;
  const verdict = verdictOf(opinions, input, { wider, contained });
  if (wider.some(observes) || opinions.some(({ policies }) => policies.some(({ audit }) => audit)))
    Object.assign(verdict, auditOf(opinions, attribution, input, verdict));
  if (verdict.policy !== "DENY" && opinions.some(({ matches }) => matches.some(({ findings }) => findings))) {
    const lookedUp = lookedUpOf(lookingUp(opinions), input.request, input.body);
    if (lookedUp && "kind" in lookedUp) return lookedUp;
    if (lookedUp) verdict.lookedUp = lookedUp;
  }
  return closedReason ? { ...verdict, policy: "DENY", actions: [], closedReason } : verdict;
}

const observes = (target: Target): boolean => target.observes === true;

/** The platform's matches come first. A tenant's lookups pin nothing in a request that has a shared app's credential. */
function lookingUp(opinions: [Opinion, ...Opinion[]]): LookedUpMatch[] {
  const platform = opinions.filter(({ target }) => isFloor(target) || isShared(target));
  const all = isShared(opinions[0].target) ? platform : new Set([...platform, ...opinions]);
  return [...all].flatMap(({ matches }) => matches);
}

const owedTo = ({ kind, name }: Target, reason: Verdict["closedReason"]): Verdict["closedReason"] =>
  reason && { ...reason, target: { kind, name } };

const denies = ({ closedReason, weighed }: Opinion): boolean => closedReason !== undefined || weighed.policy === "DENY";

const never = (): boolean => false;

const NOT_THEIRS = "only the platform's lookups may use a shared app's credential";

/** The owner's opinion, the floors', and then those of the wider targets, up to the first that denies. */
function opinionsOn(owned: Owned, input: JudgeInput): [Opinion, ...Opinion[]] | Unjudged {
  // Floors read first, so that a read which the owner wants too is made as theirs.
  let floors: Opinion[] | undefined;
  for (const covered of owned.wider) {
    if (!isFloor(covered.target) || covered.target.observes) continue;
    const opinion = judgeTarget(covered, input, new Reads(input, true), never);
    if (opinion.kind !== "opinion") return opinion;
    floors = [...(floors ?? []), { ...opinion, closedReason: owedTo(opinion.target, opinion.closedReason) }];
  }
  const { target } = owned;
  const anonymous = target.kind !== "MCPServer" && input.bare && target.credential.state === "unconnected";
  const reads = new Reads(input, isShared(target) || isFloor(target));
  const own = judgeTarget(owned, input, reads, () => anonymous);
  if (own.kind !== "opinion") return own;
  const opinions: [Opinion, ...Opinion[]] = floors ? [own, ...floors] : [own];
  for (const covered of owned.wider) {
    if (opinions.some(denies)) break;
    if (isFloor(covered.target)) continue;
    // A default of ASK means that nobody has decided. A narrower target has, if it names the same action or the wider none.
    const apps = opinions.filter((any) => !isFloor(any.target));
    const decided = new Set(apps.flatMap(({ weighed }) => weighed.actions.map(({ id }) => id))).add(UNSPECIFIED);
    const foreign = isShared(target) && !isShared(covered.target);
    const its = foreign ? new Reads({ answers: input.answers, assumed: input.assumed ?? NOT_THEIRS }) : reads;
    const opinion = judgeTarget(covered, input, its, (action) => anonymous || decided.has(action));
    if (opinion.kind !== "opinion") return opinion;
    opinions.push({ ...opinion, closedReason: owedTo(opinion.target, opinion.closedReason) });
  }
  return opinions;
}

function verdictOf(
  opinions: [Opinion, ...Opinion[]],
  { body, request, subject }: JudgeInput,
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
  if (subject.history && policy !== "DENY") verdict.remembered = rememberedOf(subject.history, opinions);
  if (policy !== "ALWAYS") Object.assign(verdict, detailsOf(opinions));
  if (!body && request.hasBody && policy !== "DENY") {
    const overrides = opinions.map((any) => any.overrides()).find(Boolean);
    if (overrides || opinions.some(({ documents }) => documents.missed)) verdict.unread = { overrides };
  }
  return verdict;
}
