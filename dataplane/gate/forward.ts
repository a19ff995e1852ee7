import { PLACEHOLDER } from "../../crds/names.ts";
import { membersOf, withHeader } from "../../lib/http/headers.ts";
import { maskedFields } from "../../lib/policy/match/catalog.ts";
import { isOwedToHistory } from "../assess/causes.ts";
import type { ForwardPlan } from "../assess/facts.ts";
import { respondThrough } from "../body/stages.ts";
import { streamOf } from "../body/streams.ts";
import { stampHead, stampStages } from "../credentials/hand-outs.ts";
import { answerRange, lacksItsStart } from "../credentials/range-answer.ts";
import { fromTheStart, unknownRange, widenRange } from "../credentials/range-request.ts";
import { scrubFields, scrubHead, scrubStages } from "../credentials/scrub-response.ts";
import { connectionReset, upstreamRefusal } from "../exchange/failure.ts";
import type { Response } from "../exchange/message.ts";
import type { Refusal } from "../exchange/refusal.ts";
import { RefusalError, refuse } from "../exchange/refusal.ts";
import type { Call, WireProtocol } from "../protocols/protocol.ts";
import { firstAnswer } from "../protocols/protocol.ts";
import type { Outbound } from "../relay/outbound.ts";
import type { Upstream } from "../relay/upstream.ts";
import { type Account, MeteredCall } from "../usage/metered-call.ts";
import { ReadingOn } from "../usage/read-on.ts";
import { copyForAudit } from "./audit-body.ts";
import { guardPipe, guardUpload } from "./history.ts";
import { outboundBody } from "./outbound-body.ts";
import { failed, report } from "./outcome.ts";
import { noteAnswer, noteVerdict } from "./record.ts";

const CUT = refuse(
  "upstream_error",
  "policy_changed",
  "Tidegate ended this request before its answer came, because the policy has changed and no longer allows it. It may have been carried out. Do not retry; tell your user.",
);

const CUT_BY_STOP = refuse(
  "upstream_error",
  "stopped",
  "Tidegate ended this request before its answer came, because a person has stopped this sandbox. It may have been carried out. Do not retry; tell your user.",
);

function cutFor(reason: Refusal): Refusal {
  const { code, detail, message } = reason;
  if (code === "stopped") return CUT_BY_STOP;
  if (!isOwedToHistory(reason)) return CUT;
  const why = message.replace(/(?<=\.) [A-Z].*/s, "");
  return {
    ...CUT,
    detail,
    message: `Tidegate ended this request before its answer came. ${why} It may have been carried out.`,
  };
}

/** Forwards a request, and counts the tokens of one that calls a model. */
export function forward(
  upstream: Upstream,
  protocols: WireProtocol[],
  call: Call,
  plan: ForwardPlan,
  account?: Account,
): Promise<Refusal | undefined> {
  const usage = plan.verdict?.usage;
  if (!usage) return send(upstream, protocols, call, plan);
  const metered = new MeteredCall(usage, plan.request.target, plan.injection.secrets, call.record, account);
  const readingOn = account && !plan.request.upgrade ? new ReadingOn(call.exchange) : undefined;
  call.metered = metered;
  call.atOrigin = readingOn?.cancellation;
  return send(upstream, protocols, call, plan, readingOn).finally(() => {
    readingOn?.close();
    if (!call.lasts) metered.end(readingOn?.whole ? "answered" : "cut");
  });
}

/** Signs, relays and scrubs. Returns a refusal only if the client has not been answered yet. */
async function send(
  upstream: Upstream,
  protocols: WireProtocol[],
  call: Call,
  plan: ForwardPlan,
  readingOn?: ReadingOn,
): Promise<Refusal | undefined> {
  const { exchange, record, body: reservation } = call;
  const { metered } = call;
  const cancellation = readingOn?.cancellation ?? exchange.cancellation;
  const { context, verdict, route, credential, injection } = plan;
  call.plan = plan;
  plan.remember();
  const relay = firstAnswer(protocols, (protocol) => protocol.relay?.(call, plan));
  if (relay?.header) injection.request.headers = withHeader(injection.request.headers, ...relay.header);
  const range = widenRange(injection);
  const signed = injection.signer && (await injection.signer(range?.request ?? injection.request, injection.body));
  const { request } = signed ?? range ?? injection;
  const secrets = signed ? [...injection.secrets, signed.secret] : [...injection.secrets];
  if (verdict) noteVerdict(record, verdict);
  if (call.found.answer) noteAnswer(record, call.found.answer);
  record.event = "egress_allow";
  record.reason = !verdict ? "unowned" : verdict.policy === "ASK" ? "approved" : "allowed";
  record.injected = injection.names.length > 0 ? injection.names : undefined;
  if (route.via) record.via = "parent";
  const copy = copyForAudit(call, plan);
  if (exchange.socket) {
    const delivered = await exchange.socket.deliver(injection.body);
    report(call, delivered ? { state: "sent" } : { state: "not_sent", reason: "not_processed" });
    return void copy?.finish();
  }

  const watching = call.beforeBytes ? [...guardUpload(call), ...(copy?.stages ?? [])] : copy?.stages;
  const body = outboundBody(call, plan, signed?.stages, watching);
  const once = call.facts.approvalKey !== undefined;
  let sent: Response | undefined;
  let answer: Response;
  try {
    const outbound: Outbound = {
      sandboxUid: context.sandbox.uid,
      reservation,
      request,
      route,
      body,
      multiplexed: exchange.multiplexed,
      wantsTrailers: membersOf(exchange.headers, "te").includes("trailers"),
      once,
      // Under a grant or a pre-approval, the client's retry asks nobody.
      fresh: once && (record.decidedVia ?? "USER") === "USER",
      cancellation,
      inform: (head) => exchange.inform(scrubHead(head, secrets)),
    };
    sent = await upstream.send(outbound);
    // Only a GET that nobody had to approve may be sent twice.
    if (range && lacksItsStart(sent) && request.method === "GET" && !body && !outbound.once) {
      if (sent.body) streamOf(sent.body.content).destroy();
      const whole = fromTheStart(range);
      const again = await injection.signer?.(whole);
      if (again) secrets.push(again.secret);
      sent = await upstream.send({ ...outbound, request: again?.request ?? whole });
    }
    report(call, { state: "sent", status: sent.status });
    // A parent's error page may quote the request that it got.
    const login = route.via?.proxy.login;
    if (login && sent.status >= 400) secrets.push({ value: login, placeholder: PLACEHOLDER, inBodies: "mask" });
    sent.body &&= reservation.receive(sent.body);
    const masked = verdict ? maskedFields(verdict.target, verdict.actions) : [];
    if (relay?.upgrade) sent.socket = relay.upgrade(sent, secrets, masked);
    const { screening } = injection;
    const vouched = injection.names.length > 0 || verdict?.target.kind === "MCPServer";
    const scrub = (response: Response): Promise<Response> =>
      respondThrough(
        stampHead(scrubFields(response, secrets), screening, vouched),
        [
          ...(metered?.stages(response) ?? []),
          ...(relay?.stages?.(response) ?? []),
          ...scrubStages(response, secrets, masked),
          ...stampStages(response, screening, vouched),
        ],
        reservation,
        cancellation,
      );
    const part = range ?? unknownRange(injection, sent);
    answer = await (relay?.replace?.(sent) ?? (part ? answerRange(part, sent, scrub) : scrub(sent)));
  } catch (error) {
    sent?.socket?.destroy();
    if (sent?.body) streamOf(sent.body.content).destroy();
    // A client may read only after its upload, which a stage would hold up.
    const upload = body && streamOf(body.content).resume();
    const tripped = upload?.errored instanceof RefusalError ? upload.errored : undefined;
    const outcome = failed(error, sent?.status, tripped !== undefined);
    report(call, outcome);
    if (outcome.state === "not_sent") metered?.end("free");
    return cancellation.reason ? cutFor(cancellation.reason) : upstreamRefusal(request.origin, tripped ?? error);
  }

  const { status, socket } = answer;
  record.status = status;
  if (status === 401 && credential.token) credential.token.rejected = true;
  if (socket) cancellation.listen(() => socket.destroy(connectionReset()));
  if (socket && call.beforeBytes) guardPipe(socket, call.beforeBytes);
  const ending = await (readingOn ?? exchange).respond(answer);
  copy?.finish();
  if (ending === "complete") return undefined;
  if (ending === "cut" || cancellation.reason) report(call, { state: "sent", status: sent.status, reason: "cut" });
  record.detail = cancellation.reason
    ? cutFor(cancellation.reason).detail
    : ending === "cut"
      ? "response_cut"
      : "client_left";
  return undefined;
}
