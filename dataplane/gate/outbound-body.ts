// The body of an allowed request, with the checks that can only run while it streams.
import { Transform } from "node:stream";
import { type Header, isNamed, SESSION_HEADER } from "../../lib/http/headers.ts";
import { type OverrideSearch, startOfBody } from "../../lib/policy/match/method-override.ts";
import type { ForwardPlan } from "../assess/facts.ts";
import type { Stage } from "../body/stages.ts";
import { throughStages } from "../body/stages.ts";
import type { Body } from "../exchange/message.ts";
import { RefusalError, refuse } from "../exchange/refusal.ts";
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

/** Fails the stream before it passes a `_method` field, so that the origin never gets the whole request. */
function tripwire(search: OverrideSearch): Transform {
  const progress = startOfBody();
  return new Transform({
    transform(chunk: Buffer, _, done) {
      if (search(chunk.toString("latin1"), progress).length === 0) done(null, chunk);
      else done(new RefusalError(OVERRIDDEN));
    },
  });
}

/** Trailers arrive after the verdict, so they may not restate a header, nor hold one that the gate would have judged. */
function safeTrailers(trailers: Header[], headers: Header[]): Header[] {
  return trailers.filter(([name]) => !JUDGED.test(name) && !headers.some((any) => isNamed(any, name.toLowerCase())));
}

/** `signing` are the stages of the signature, which come last. */
export function outboundBody(
  { exchange, body, facts }: Call,
  plan: ForwardPlan,
  signing: Stage[] = [],
): Body | undefined {
  const sent = exchange.body;
  if (!sent) return undefined;
  const { injection, verdict } = plan;
  const search = injection.body ? undefined : verdict?.unread?.overrides;
  const stages: Stage[] = search ? [{ changes: "bytes", stream: () => tripwire(search) }, ...signing] : signing;
  const content = throughStages(injection.body ?? body.resumed ?? sent.content, stages);
  // An approver saw no trailers, so an approved request has none.
  const trailers = (): Header[] => (facts.approvalKey ? [] : safeTrailers(sent.trailers(), injection.request.headers));
  return { content, trailers, charged: content === body.raw };
}
