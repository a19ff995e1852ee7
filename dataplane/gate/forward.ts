import { Transform } from "node:stream";
import { type Header, isNamed, membersOf, SESSION_HEADER } from "../../lib/http/headers.ts";
import { maskedFields } from "../../lib/policy/catalog.ts";
import { type OverrideSearch, startOfBody } from "../../lib/policy/method-override.ts";
import { sign } from "../credentials/aws.ts";
import { chunkRefusal } from "../credentials/aws-chunks.ts";
import { inject } from "../credentials/inject.ts";
import { scrubHead, scrubResponse } from "../credentials/scrub-response.ts";
import { supplyFor } from "../credentials/supply.ts";
import type { Body } from "../exchange.ts";
import { mcpRelay } from "../mcp/replies.ts";
import { upstreamRefusal } from "../relay/failure.ts";
import { chain, streamOf } from "../relay/streams.ts";
import { classify } from "./classify.ts";
import { checkDestination } from "./destination.ts";
import { standingOf } from "./identify.ts";
import type { Allowed, Passage } from "./pipeline.ts";
import { type Refusal, refuse } from "./refusal.ts";

const OVERRIDDEN = refuse(
  "policy_denied",
  "method_override",
  "This request's body names another method in _method, and is too long or too slow for Tidegate to judge as that method. Send it with its real method.",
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
  const judged = new RegExp(
    `^(${SESSION_HEADER}|host|content-(length|type|encoding))$|method|^x.(original|rewrite).ur`,
    "i",
  );
  return trailers.filter(
    ([name]) => !judged.test(name) && !headers.some((header) => isNamed(header, name.toLowerCase())),
  );
}

/** A WebSocket is one request that never ends, so a later refusal of its handshake closes it. */
function isStillAllowed({ gate, client, login }: Passage, { request, route, supply }: Allowed): boolean {
  const standing = standingOf(gate, client, login);
  if (standing.kind === "refusal") return false;
  const destination = checkDestination(standing, request.origin);
  if (destination.kind === "refusal" || !gate.guardFor(standing.cluster).permits(route, destination.permit))
    return false;
  const verdict = classify(standing, request, undefined, false);
  if (supply.personal && verdict.kind === "verdict") {
    const now = supplyFor(gate, standing, verdict);
    if (now.kind === "refusal" || !now.personal) return false;
  }
  return verdict.kind === "unowned" || (verdict.kind === "verdict" && verdict.policy !== "DENY");
}

/** Injects, relays and scrubs. Returns a refusal only if the client has not been answered yet. */
export async function forward(passage: Passage, allowed: Allowed): Promise<Refusal | undefined> {
  const { gate, exchange, record } = passage;
  const { standing, verdict, route, supply } = allowed;
  const mcp = mcpRelay(passage, allowed);
  if (mcp.kind === "refusal") return mcp;
  let injection = inject({ ...allowed, request: mcp.request }, passage.body.raw);
  if (injection.kind === "injection" && injection.signing)
    injection = await sign(injection, injection.signing, allowed.request);
  if (injection.kind === "refusal") return injection;
  const { request, names, secrets, recode } = injection;
  record.event = "egress_allow";
  record.reason = verdict.kind === "unowned" ? "unowned" : verdict.policy === "ASK" ? "approved" : "allowed";
  record.injected = names.length > 0 ? names : undefined;

  let overridden = false;
  let body: Body | undefined;
  if (exchange.body) {
    const { trailers } = exchange.body;
    const content = passage.body.resumed ?? exchange.body.content;
    const search = verdict.kind === "verdict" ? verdict.unread?.overrides : undefined;
    const streamed = search
      ? chain(
          content,
          tripwire(search, () => (overridden = true)),
        )
      : content;
    // An approver saw no trailers, so an approved request has none.
    body = {
      content: recode ? chain(injection.body ?? streamed, recode) : (injection.body ?? streamed),
      trailers: () => (passage.approved ? [] : safeTrailers(trailers(), request.headers)),
    };
  }

  const masked = verdict.kind === "verdict" ? maskedFields(verdict.target, verdict.actions) : [];
  const answer = await gate.upstream
    .send({
      sandboxUid: standing.sandbox.uid,
      request,
      route,
      body,
      multiplexed: exchange.multiplexed,
      wantsTrailers: membersOf(exchange.headers, "te").includes("trailers"),
      once: passage.approved !== undefined,
      departure: exchange.departure,
      inform: (head) => exchange.inform(scrubHead(head, secrets)),
    })
    .then((response) => {
      passage.body.watch(response.body);
      return response;
    })
    .then(mcp.read)
    .then((response) => scrubResponse(response, secrets, masked, passage.body))
    .catch((error: unknown) =>
      overridden ? OVERRIDDEN : (chunkRefusal(recode) ?? upstreamRefusal(request.origin, error)),
    );
  if ("kind" in answer) {
    // A client may read only after its upload, which a stage would hold up.
    if (body) streamOf(body.content).resume();
    return answer;
  }

  record.status = answer.status;
  if (answer.status === 401 && supply.token) supply.token.rejected = true;
  const { socket } = answer;
  const unwatch =
    socket &&
    gate.traffic.watch(standing.sandbox.uid, {
      namespace: standing.sandbox.namespace,
      stillAllowed: () => isStillAllowed(passage, allowed),
      close: () => socket.destroy(new Error("the WebSocket is no longer allowed")),
    });
  const ending = await exchange.respond(answer).finally(unwatch);
  if (ending !== "complete") record.detail = ending === "cut" ? "response_cut" : "client_left";
  return undefined;
}
