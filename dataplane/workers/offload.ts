// Small work is done on the spot. Anything else goes to a worker, so that other requests do not wait for it.
import type { Hash, Hmac } from "node:crypto";
import { setImmediate as nextTurn } from "node:timers/promises";
import type { Card } from "../../lib/cards/card.ts";
import type { Header } from "../../lib/http/headers.ts";
import type { RequestHead } from "../../lib/http/request.ts";
import { attribute } from "../../lib/policy/judge/attribute.ts";
import { cardOf } from "../../lib/policy/judge/card-of.ts";
import { type JudgeInput, type Judgement, judge, TOO_COSTLY } from "../../lib/policy/judge/judge.ts";
import { overrideSearch } from "../../lib/policy/match/method-override.ts";
import type { PolicySet, Target } from "../../lib/policy/match/policy-set.ts";
import { type Filtered, filterTools } from "../../lib/policy/protocols/mcp/tool-list.ts";
import { offeredTools } from "../../lib/policy/protocols/mcp/tools.ts";
import type { Subject, Verdict } from "../../lib/policy/rules/weigh.ts";
import { within } from "../../lib/step-budget.ts";
import { UnreadableResponse } from "../exchange/failure.ts";
import { OverLimit } from "../limits/quota.ts";
import type { Reservation } from "../limits/reservation.ts";

/** Each of these takes a few milliseconds at worst. */
const INLINE = { steps: 20_000, bodyBytes: 64 * 1024, cardBytes: 8 * 1024, messageBytes: 16 * 1024 };
const HASHED_AT_ONCE = 512 * 1024;

const configs = new WeakMap<Target, string>();

/** What a worker needs to know of one target, which is nothing of its credential but the state. */
function configOf({ config }: PolicySet, target: Target): string {
  let text = configs.get(target);
  if (text === undefined) {
    const own = config.targets.find(({ kind, name }) => kind === target.kind && name === target.name);
    text = JSON.stringify({ ...config, targets: [{ ...own, credential: { state: target.credential.state } }] });
    configs.set(target, text);
  }
  return text;
}

/** Undefined if it takes `judgeAside`. */
export function judgeInline(policySet: PolicySet, input: JudgeInput): Judgement | undefined {
  if (input.body && input.body.length > INLINE.bodyBytes) return undefined;
  const judgement = judge(policySet, input, INLINE.steps);
  return judgement === TOO_COSTLY ? undefined : judgement;
}

export async function judgeAside(
  reservation: Reservation,
  policySet: PolicySet,
  input: JudgeInput,
): Promise<Judgement> {
  const { request, subject } = input;
  const attribution = attribute(policySet, request);
  if (attribution.kind !== "owned") return judge(policySet, input);
  const { target } = attribution;
  const portable = { ...input, subject: { user: subject.user, labels: subject.labels } };
  const judgement = await reservation.limits.workers.run(reservation, "judge", configOf(policySet, target), portable);
  if (judgement.kind !== "verdict") return judgement;
  const overrides = judgement.unread?.overrides ? overrideSearch(request.method, request.headers) : undefined;
  return { ...judgement, target, unread: judgement.unread && { overrides } };
}

export function cardAside(
  reservation: Reservation,
  verdict: Verdict,
  request: RequestHead,
  headers: Header[],
  body?: Buffer,
): Promise<Card> {
  if ((body?.length ?? 0) + request.target.length <= INLINE.cardBytes) return cardOf(verdict, request, headers, body);
  const { details, mcp, push, methods } = verdict;
  const actions = verdict.actions.map(({ id }) => ({ id }));
  const ids = new Set([...actions.map(({ id }) => id), ...(details ?? []).map(({ action }) => action)]);
  const target = { actions: verdict.target.actions.filter(({ id }) => ids.has(id)) };
  const carded = { target, actions, details, mcp, push, methods };
  return reservation.limits.workers.run(reservation, "card", carded, request, headers, body);
}

/** Whose tools they are, and who is told of them. */
export interface Offering {
  policySet: PolicySet;
  target: Target;
  subject: Subject;
}

/** As `filterTools`. Without an offering, no tool is offered. */
export async function filterAside(
  reservation: Reservation,
  message: string | Buffer,
  offering?: Offering,
): Promise<Filtered | undefined> {
  if (message.length <= INLINE.messageBytes) {
    const text = typeof message === "string" ? message : new TextDecoder().decode(message);
    const offers = offering ? offeredTools(offering.target, offering.subject) : () => false;
    const done = within(INLINE.steps, () => ({ filtered: filterTools(text, offers) }));
    if (done) return done.filtered;
  }
  const subject = { user: offering?.subject.user, labels: offering?.subject.labels ?? {} };
  const config = offering && configOf(offering.policySet, offering.target);
  return reservation.limits.workers.run(reservation, "tools", message, subject, config).catch((error: unknown) => {
    throw error instanceof OverLimit ? new UnreadableResponse("the gate had no room or time to read it") : error;
  });
}

/** Hashing needs no worker, since it can stop after any slice. */
export async function feed<T extends Hash | Hmac>(hash: T, data: Uint8Array): Promise<T> {
  for (let start = 0; start < data.length; start += HASHED_AT_ONCE) {
    if (start > 0) await nextTurn();
    hash.update(data.subarray(start, start + HASHED_AT_ONCE));
  }
  return hash;
}
