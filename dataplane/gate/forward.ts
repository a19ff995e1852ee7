import { membersOf } from "../../lib/http/headers.ts";
import { maskedFields } from "../../lib/policy/match/catalog.ts";
import { streamOf } from "../body/streams.ts";
import { sign } from "../credentials/aws.ts";
import { inject } from "../credentials/inject.ts";
import { scrubHead, scrubResponse } from "../credentials/scrub-response.ts";
import type { Response } from "../exchange/exchange.ts";
import { upstreamRefusal } from "../exchange/failure.ts";
import type { Refusal } from "../exchange/refusal.ts";
import { mcpRelay } from "../protocols/mcp/replies.ts";
import { outboundBody } from "./outbound-body.ts";
import type { Allowed, Passage } from "./passage.ts";
import { watchWebSocket } from "./web-socket.ts";

/** Injects, relays and scrubs. Returns a refusal only if the client has not been answered yet. */
export async function forward(passage: Passage, allowed: Allowed): Promise<Refusal | undefined> {
  const { gate, exchange, record } = passage;
  const { context, verdict, route, supply } = allowed;
  const mcp = mcpRelay(passage, allowed);
  if (mcp.kind === "refusal") return mcp;

  let injection = inject({ ...allowed, request: mcp.request }, passage.body.raw);
  if (injection.kind === "injection" && injection.signing)
    injection = await sign(injection, injection.signing, allowed.request);
  if (injection.kind === "refusal") return injection;
  const { request, names, secrets } = injection;
  record.event = "egress_allow";
  record.reason = verdict.kind === "unowned" ? "unowned" : verdict.policy === "ASK" ? "approved" : "allowed";
  record.injected = names.length > 0 ? names : undefined;

  const body = outboundBody(passage, allowed, injection);
  let sent: Response | undefined;
  let answer: Response | undefined;
  try {
    sent = await gate.upstream.send({
      sandboxUid: context.sandbox.uid,
      reservation: passage.body,
      request,
      route,
      body,
      multiplexed: exchange.multiplexed,
      wantsTrailers: membersOf(exchange.headers, "te").includes("trailers"),
      once: passage.approved !== undefined,
      cancellation: exchange.cancellation,
      inform: (head) => exchange.inform(scrubHead(head, secrets)),
    });
    passage.body.watch(sent.body);
    answer = mcp.read ? await mcp.read(sent) : sent;
    const masked = verdict.kind === "verdict" ? maskedFields(verdict.target, verdict.actions) : [];
    answer = await scrubResponse(answer, secrets, masked, passage.body);
  } catch (error) {
    // A failure travels only forwards, so both the origin's body and the last stage on it are given up.
    for (const unread of [sent?.body, answer?.body]) if (unread) streamOf(unread.content).destroy();
    // A client may read only after its upload, which a stage would hold up.
    if (body) streamOf(body.content).resume();
    return body?.refusal() ?? upstreamRefusal(request.origin, error);
  }

  record.status = answer.status;
  if (answer.status === 401 && supply.token) supply.token.rejected = true;
  if (answer.socket) watchWebSocket(passage, allowed, answer.socket);
  const ending = await exchange.respond(answer);
  if (ending !== "complete") record.detail = ending === "cut" ? "response_cut" : "client_left";
  return undefined;
}
