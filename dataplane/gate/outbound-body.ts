// The body of an allowed request, with the checks that can only run while it streams.
import { Transform } from "node:stream";
import { type Header, isNamed, SESSION_HEADER } from "../../lib/http/headers.ts";
import { type OverrideSearch, startOfBody } from "../../lib/policy/match/method-override.ts";
import { chain } from "../body/streams.ts";
import { chunkRefusal } from "../credentials/aws-chunks.ts";
import type { Injection } from "../credentials/inject.ts";
import type { Body } from "../exchange/exchange.ts";
import { type Refusal, refuse } from "../exchange/refusal.ts";
import type { Allowed, Passage } from "./passage.ts";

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
function tripwire(search: OverrideSearch, tripped: () => void): Transform {
  const progress = startOfBody();
  return new Transform({
    transform(chunk: Buffer, _, done) {
      if (search(chunk.toString("latin1"), progress).length === 0) return done(null, chunk);
      tripped();
      done(new Error("the body overrides the method"));
    },
  });
}

/** Trailers arrive after the verdict, so they may not restate a header, nor hold one that the gate would have judged. */
function safeTrailers(trailers: Header[], headers: Header[]): Header[] {
  return trailers.filter(([name]) => !JUDGED.test(name) && !headers.some((any) => isNamed(any, name.toLowerCase())));
}

export interface OutboundBody extends Body {
  /** Why the gate itself has cut the body, if it has. */
  refusal(): Refusal | undefined;
}

export function outboundBody(passage: Passage, { verdict }: Allowed, injection: Injection): OutboundBody | undefined {
  const sent = passage.exchange.body;
  if (!sent) return undefined;
  const { request, recode } = injection;
  const search = verdict.kind === "verdict" ? verdict.unread?.overrides : undefined;
  let overridden = false;
  const trip = (): void => {
    overridden = true;
  };
  let content = injection.body ?? passage.body.resumed ?? sent.content;
  if (search && !injection.body) content = chain(content, tripwire(search, trip));
  return {
    content: recode ? chain(content, recode) : content,
    // An approver saw no trailers, so an approved request has none.
    trailers: () => (passage.approved ? [] : safeTrailers(sent.trailers(), request.headers)),
    refusal: () => (overridden ? OVERRIDDEN : chunkRefusal(recode)),
  };
}
