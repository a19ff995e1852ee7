// The body of an allowed request, with the checks that can only run while it streams.
import type { Readable } from "node:stream";
import { codingOf } from "../../lib/http/codings.ts";
import { type Header, isNamed, SESSION_HEADER } from "../../lib/http/headers.ts";
import { type OverrideSearch, startOfBody } from "../../lib/policy/match/method-override.ts";
import type { ForwardPlan, Screened } from "../assess/facts.ts";
import type { Stage } from "../body/stages.ts";
import { throughStages } from "../body/stages.ts";
import { CHECKED_AT_ONCE, type Check, tripwire } from "../body/tripwire.ts";
import type { Body } from "../exchange/message.ts";
import { NO_TRAILERS } from "../exchange/message.ts";
import { enforce, refuse } from "../exchange/refusal.ts";
import type { Reservation } from "../limits/reservation.ts";
import type { Call } from "../protocols/protocol.ts";

const OVERRIDDEN = refuse(
  "policy_denied",
  "method_override",
  "This request's body names another method in _method, and is too long or too slow for Tidegate to judge as that method. Send it with its real method.",
);

const JUDGED = new RegExp(
  `^(${SESSION_HEADER}|host|content-(length|type|encoding))$|method|^x.(original|rewrite).ur`,
  "i",
);

function overrideCheck(search: OverrideSearch): Check {
  const progress = startOfBody();
  return (piece) => (search(piece.toString("latin1"), progress).length > 0 ? OVERRIDDEN : undefined);
}

/** A small body that has come whole is searched at once, so it need not become a stream. */
function credentialStages({ screening, request }: Screened, content: Readable | Buffer, held: Reservation): Stage[] {
  const check = screening?.unsearched ? screening.search.body(request) : undefined;
  if (!screening || !check) return [];
  const coding = codingOf(request.headers);
  if (typeof coding === "object") {
    enforce(held.charge(coding.memoryBytes));
    return [tripwire(check, held), tripwire(screening.search.body(request) ?? check, held, coding)];
  }
  if (!Buffer.isBuffer(content) || content.length > CHECKED_AT_ONCE) return [tripwire(check, held)];
  enforce(check(content));
  return [];
}

/** Trailers arrive after the verdict, so they may not restate a header, nor hold one that the gate would have checked. */
function safeTrailers(trailers: Header[], { request, screening }: Screened): Header[] {
  const isJudged = (name: string): boolean => JUDGED.test(name) || screening?.search.places.header.test(name) === true;
  return trailers.filter(
    ([name]) => !isJudged(name) && !request.headers.some((any) => isNamed(any, name.toLowerCase())),
  );
}

/** `watching` stages see the body first, and the signature's come last. Throws if the body is refused at once. */
export function outboundBody(
  { exchange, body, facts }: Call,
  plan: ForwardPlan,
  signing: Stage[] = [],
  watching: Stage[] = [],
): Body | undefined {
  const { injection, verdict } = plan;
  const pinned = verdict?.lookedUp?.pinned;
  const sent = pinned ? { content: pinned, trailers: NO_TRAILERS } : exchange.body;
  if (!sent) return undefined;
  const search = injection.body ? undefined : verdict?.unread?.overrides;
  const source = injection.body ?? body.resumed ?? sent.content;
  const overrides = search ? [tripwire(overrideCheck(search), body)] : [];
  const checks = [...overrides, ...credentialStages(injection, source, body)];
  const content = throughStages(source, [...watching, ...checks, ...signing]);
  // An approver saw no trailers, so an approved request has none.
  const trailers = (): Header[] => (facts.approvalKey ? [] : safeTrailers(sent.trailers(), injection));
  return { content, trailers, charged: content === body.raw };
}
