import { SELF_HOST } from "../../crds/names.ts";
import { bodyFormat, type RequestHead } from "../../lib/http/request.ts";
import { attributeWithFloors } from "../../lib/policy/judge/attribute.ts";
import { judge, TOO_COSTLY } from "../../lib/policy/judge/judge.ts";
import { deciderOf, type JudgeInput, type Judgement, type Verdict } from "../../lib/policy/judge/verdict.ts";
import { overrideSearch } from "../../lib/policy/match/method-override.ts";
import { enforceAlike, nameOf, type PolicySet, portableOf } from "../../lib/policy/match/policy-set.ts";
import { onlyFloors } from "../../lib/policy/match/selection.ts";
import { isFloor, isShared } from "../../lib/policy/model/config.ts";
import { type Cause, mergeCauses } from "../../lib/policy/model/history.ts";
import type { ActionVerdict } from "../../lib/policy/rules/weigh.ts";
import type { Refusal } from "../exchange/refusal.ts";
import { badRequest, refuse } from "../exchange/refusal.ts";
import { INLINE, portable } from "../workers/jobs.ts";
import { owedTo } from "./causes.ts";
import type { Facts, Need, WorkerNeed } from "./facts.ts";
import type { PolicyContext } from "./identity.ts";

const isSameInput = (one: JudgeInput, other: JudgeInput): boolean =>
  one.body === other.body &&
  one.start === other.start &&
  one.created === other.created &&
  one.answers === other.answers &&
  one.over === other.over &&
  one.bare === other.bare &&
  one.toolChanges === other.toolChanges &&
  JSON.stringify(one.subject) === JSON.stringify(other.subject);

/** A model's conversation is large, but checking it takes less time than sending it to a worker. */
function attemptAt(policySet: PolicySet, input: JudgeInput): WorkerNeed["attempt"] {
  const { body, request } = input;
  if (!body || body.length <= INLINE.bodyBytes || body.length > INLINE.jsonBytes) return undefined;
  if (body[0] !== 0x7b || bodyFormat(request.headers) !== "json") return undefined;
  return () => {
    const judgement = judge(policySet, input, INLINE.steps);
    return judgement === TOO_COSTLY ? undefined : portable(judgement);
  };
}

/** Judges on the spot if that is quick. A worker's judgement holds for as long as its input and its targets do. */
function judgementOf(policySet: PolicySet, input: JudgeInput, judged: Facts["judged"]): Judgement | WorkerNeed {
  const small = (input.body?.length ?? 0) <= INLINE.bodyBytes;
  const quick = small && !judged ? judge(policySet, input, INLINE.steps) : TOO_COSTLY;
  if (quick !== TOO_COSTLY) return quick;
  const { request } = input;
  const attribution = attributeWithFloors(policySet, request);
  if (attribution.kind !== "owned") return judge(policySet, input);
  const { target } = attribution;
  const wider = attribution.wider.map((any) => any.target);
  const config = portableOf(target, ...wider);
  if (!judged) return { kind: "need", what: "worker", config, input, attempt: attemptAt(policySet, input) };
  if (!enforceAlike(judged.need.config, config) || !isSameInput(judged.need.input, input))
    return judgementOf(policySet, input, undefined);
  const { judgement } = judged;
  if (judgement.kind !== "verdict") return judgement;
  const overrides = judgement.unread?.overrides ? overrideSearch(request.method, request.headers) : undefined;
  return { ...judgement, target, wider, unread: judgement.unread && { overrides } };
}

const STRAY_LOOKUP = refuse("policy_denied", "stray_lookup", "This lookup's path is outside the URLs of its app.");

/**
 * No rule of its app applies to the gate's own read, since the sandbox never sees its answer. A tenant can write any
 * read, though, so the floors judge that, and it gets no shared app's credential.
 */
function verdictOnLookup(
  policySet: PolicySet,
  input: JudgeInput,
  lookup: NonNullable<Facts["lookup"]>,
): Verdict | Refusal | Need {
  const { request } = input;
  const [own, asking] = [attributeWithFloors(policySet, request), attributeWithFloors(policySet, lookup.for)];
  if (own.kind !== "owned" || asking.kind !== "owned" || !own.contained || own.target.closed) return STRAY_LOOKUP;
  const { target } = own;
  if (![asking, ...asking.wider].some((any) => any.target === target)) return STRAY_LOOKUP;
  if (!lookup.platform && (isShared(target) || isFloor(target))) return STRAY_LOOKUP;
  const action = { id: lookup.name, policy: "ALWAYS" as const, rule: "lookup", rules: [] };
  const verdict: Verdict = {
    kind: "verdict",
    target,
    wider: [],
    policy: "ALWAYS",
    actions: [action],
    contained: !isFloor(target),
    methods: [request.method],
  };
  if (lookup.platform) return verdict;
  const floors = judge(onlyFloors(policySet), { ...input, assumed: "a read makes no further read" }, INLINE.steps);
  if (floors.kind === "unowned") return verdict;
  if (floors.kind === "needs_body" || (floors.kind === "verdict" && floors.unread))
    return { kind: "need", what: "body" };
  if (floors.kind !== "verdict") return STRAY_LOOKUP;
  if (floors.policy !== "ALWAYS") return { ...floors, policy: "DENY" };
  return { ...verdict, wider: [floors.target, ...floors.wider], rated: floors.rated };
}

export function inputOf(
  { sandbox: { user, labels }, history }: PolicyContext,
  { body, answers, assumed, over, toolChanges }: Facts<unknown>,
  request: RequestHead,
  bare: boolean,
  created: JudgeInput["created"],
): JudgeInput {
  return {
    request,
    subject: { user, labels, history },
    body: body?.decoded,
    start: body?.start,
    bare,
    answers,
    assumed,
    created,
    over,
    toolChanges,
  };
}

/** Undefined if no target owns the request, and no floor covers it. */
export function findVerdict(
  context: PolicyContext,
  facts: Facts<unknown>,
  request: RequestHead,
  bare: boolean,
  created: JudgeInput["created"],
): Verdict | Refusal | Need | undefined {
  const { policySet } = context;
  const { judged, lookup } = facts;
  const input = inputOf(context, facts, request, bare, created);
  if (lookup) return verdictOnLookup(policySet, input, lookup);
  const judgement = judgementOf(policySet, input, judged);
  switch (judgement.kind) {
    case "needs_body":
      return { kind: "need", what: "body", part: judgement.part };
    case "needs_lookup":
      return { kind: "need", what: "lookup", reads: judgement.reads };
    case "malformed":
      return badRequest(judgement.reason, judgement.why);
    case "contested": {
      const message = `Tidegate cannot tell whether this request is for ${judgement.targets.map(nameOf).join(" or ")}, so it was not sent. If its path is plain, do not retry; tell your user that their URLs overlap.`;
      return refuse("policy_denied", "url_conflict", message);
    }
    case "unowned": {
      const message =
        "This host has an MCP server, but not at this path, so the request was not sent. Use the server's exact URL; Tidegate adds the credential, and no sign-in is needed.";
      return judgement.onMcpOrigin ? refuse("credential_error", "not_mcp_url", message) : undefined;
    }
    default:
      return judgement;
  }
}

/** Of the denied actions, one that was read plainly is the best reason. */
function reasonFor({ actions }: Verdict): ActionVerdict | undefined {
  const plain = actions.filter(({ policy, unclear }) => policy === "DENY" && !unclear);
  return plain.find(({ unevaluated }) => !unevaluated) ?? plain[0] ?? actions[0];
}

/** What a verdict is owed to. A DENY that some action would have got anyway is owed to nothing. */
export function causesIn({ actions, policy }: Verdict): Cause[] | undefined {
  const deciding = actions.filter((action) => action.policy === policy);
  if (policy === "DENY" && deciding.some(({ because }) => !because)) return undefined;
  return mergeCauses(...deciding.map(({ because }) => because));
}

export const denial = (verdict: Verdict): Refusal => owedTo(plainDenial(verdict), causesIn(verdict));

function plainDenial(verdict: Verdict): Refusal {
  const { closedReason, denied = [] } = verdict;
  if (closedReason?.malformed) return badRequest(closedReason.reason, closedReason.why);
  const action = closedReason ? undefined : reasonFor(verdict);
  const decider = action ? (action.target ?? verdict.target) : deciderOf(verdict);
  const target = nameOf(decider);
  const where = `${isFloor(decider) ? "under" : "to"} ${target}`;
  if (action?.unclear && action.might) {
    const message = `Tidegate cannot tell what this request ${where} does, because ${action.unclear}. It might be the action "${action.might}", which is denied by policy, so nothing was sent. Send each request by itself and in full, in its plain form.`;
    return refuse("policy_denied", "unreadable", message);
  }
  const names = denied.slice(0, 5).map((name) => name.slice(0, 200));
  const why = closedReason
    ? `This request ${where} is denied, because ${closedReason.why}`
    : `The action "${action?.id}" ${isFloor(decider) ? `is denied by the platform's ${target}` : `on ${target} is denied by policy`}${names.length > 0 ? ` (${names.join(", ")})` : ""}`;
  if (action?.unevaluated) {
    const message = `${why}, because a condition could not be evaluated: ${action.unevaluated.cause}. Nothing was sent. If that is a mistake in the request, correct it and retry; otherwise tell your user.`;
    return refuse("policy_denied", "condition_failed", message);
  }
  const message = `${why}. Nothing was sent. Do not retry or look for another way; tell your user. GET http://${SELF_HOST}/ lists what this sandbox may do.`;
  return refuse("policy_denied", closedReason?.reason, message);
}
