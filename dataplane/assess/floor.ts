// A tenant's credentials, inject entries and lookups change a request after its verdict. Under a floor, what goes out
// must be what the floor has judged.
import { isDeepStrictEqual } from "node:util";
import type { Header } from "../../lib/http/headers.ts";
import { type RequestHead, splitTarget } from "../../lib/http/request.ts";
import { judge } from "../../lib/policy/judge/judge.ts";
import type { JudgeInput, Judgement, Verdict } from "../../lib/policy/judge/verdict.ts";
import { nameOf, type Target } from "../../lib/policy/match/policy-set.ts";
import { onlyFloors } from "../../lib/policy/match/selection.ts";
import { isFloor, isShared } from "../../lib/policy/model/config.ts";
import { totalOf } from "../../lib/policy/rules/rate-limit.ts";
import { type Estimate, uncountedHead } from "../../lib/usage/estimate.ts";
import type { Injection } from "../credentials/inject.ts";
import { type Refusal, refuse } from "../exchange/refusal.ts";
import { INLINE } from "../workers/jobs.ts";
import type { Facts, State } from "./facts.ts";
import type { PolicyContext } from "./identity.ts";
import { inputOf } from "./verdict.ts";

/** The headers that say what a request does, or how its body is read. */
const MEANINGFUL = /^(content[-_](type|encoding)|upgrade|x[-_]((http[-_])?method.*|(original|rewrite)[-_]ur[il]))$/i;

const meaningOf = (headers: Header[]): string =>
  JSON.stringify(
    headers.flatMap(([name, value]) => (MEANINGFUL.test(name) ? `${name.toLowerCase()}:${value}` : [])).sort(),
  );

/** Undefined where there is no verdict. Equal for two verdicts that hold a request up in the same way. */
function termsOf(judgement: Judgement): string | undefined {
  if (judgement.kind === "unowned") return "";
  if (judgement.kind !== "verdict") return undefined;
  const { policy, actions, rated = [], unread, socket } = judgement;
  const held = actions.filter((action) => action.policy !== "ALWAYS");
  const terms = [
    ...held.map((any) => [any.id, any.field, any.resource, any.policy, any.rules.map(({ label }) => label)]),
    ...[...rated].map(([label, units]) => [label, totalOf(units)]),
    ...(unread?.overrides ? ["overrides"] : []),
    ...(socket ? ["socket"] : []),
  ];
  return policy === "ALWAYS" && terms.length === 0 ? "" : JSON.stringify([policy, terms]);
}

const altered = (floor: Target): Refusal =>
  refuse(
    "policy_denied",
    "altered",
    `A credential, inject entry or lookup of this namespace would change this request, so that the verdict of ${nameOf(floor)} might not hold. Nothing was sent. Do not retry; tell your user.`,
  );

/** Whether the gate asks for a call's usage just as a floor's own catalog would, which is then no change of a tenant's. */
function optsInAsFloor(verdict: Verdict | undefined): boolean {
  const optIn = !verdict?.lookedUp?.pinned && verdict?.usage?.optIn;
  const knows = (any: Target): unknown => isFloor(any) && any.usage?.some((own) => isDeepStrictEqual(own.optIn, optIn));
  return Boolean(optIn) && verdict !== undefined && [verdict.target, ...verdict.wider].some(knows);
}

/** The names of a query's parameters that say who asks, and not what for. */
const INCIDENTAL = /^[\w-]*(key|token|secret|version)=/i;

const parametersOf = ({ target }: RequestHead): string =>
  (splitTarget(target).query ?? "")
    .split("&")
    .filter((field) => field !== "" && !INCIDENTAL.test(field))
    .join("&");

/** A shared app's credential goes where the platform has said. */
const asksAsFloor = ({ actions, target: owner }: Verdict): boolean =>
  !isShared(owner) && actions.some(({ policy, target = owner }) => policy === "ASK" && isFloor(target));

interface Floored {
  context: PolicyContext;
  floor: Target;
  request: RequestHead;
  /** Its head and body as the gate has rewritten them, before any credential. */
  outgoing: RequestHead;
  pinned?: Buffer;
  verdict?: Verdict;
  estimate?: Estimate;
}

export function checkUnaltered(
  state: State,
  facts: Facts<unknown>,
  { context, floor, request, outgoing, verdict, pinned, estimate }: Floored,
  { request: sent, body, names }: Injection,
): Refusal | undefined {
  if (meaningOf(sent.headers) !== meaningOf(outgoing.headers)) return altered(floor);
  if (estimate && !estimate.uncounted && uncountedHead(estimate.usage, sent)) return altered(floor);
  const unfilled = body === (pinned ?? facts.body?.raw);
  if (verdict && asksAsFloor(verdict)) {
    // A card shows what lookups pin, and none of this. An inject entry's placeholder can be any word.
    const replaced = !unfilled && names.some((name) => name.startsWith("claim:"));
    const optedIn = pinned && !verdict.lookedUp?.pinned && !optsInAsFloor(verdict);
    if (replaced || optedIn || parametersOf(sent) !== parametersOf(outgoing)) return altered(floor);
  }
  const [sameTarget, sameBody] = [sent.target === request.target, unfilled && (!pinned || optsInAsFloor(verdict))];
  if (sameTarget && sameBody) return undefined;
  // The answer to a read may decide a floor's condition, so a credential can only be added to its query.
  const stem = request.target + (request.target.includes("?") ? "&" : "?");
  if (facts.lookup && !(sameBody && sent.target.startsWith(stem))) return altered(floor);

  const input = inputOf(context, facts, request, false, state.created?.of(context.sandbox.uid));
  const judgeAs = (head: RequestHead, content: JudgeInput["body"]): Judgement => {
    const small = content && content.length <= INLINE.bodyBytes ? content : undefined;
    return judge(onlyFloors(context.policySet), { ...input, request: head, body: small }, INLINE.steps);
  };
  const after = termsOf(judgeAs(sent, sameBody ? input.body : body));
  if (after === "") return undefined;
  const before = judgeAs(request, input.body);
  const ofFloor = before.kind === "verdict" ? before.lookedUp?.pinned : undefined;
  if (sameTarget && body && ofFloor?.equals(body)) return undefined;
  return after !== undefined && after === termsOf(before) ? undefined : altered(floor);
}
