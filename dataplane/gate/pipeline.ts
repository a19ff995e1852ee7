// What happens to a request, top to bottom.
import { SELF_HOST } from "../../crds/names.ts";
import type { EgressRecord } from "../../lib/audit/record.ts";
import type { Route } from "../../lib/destination/guard.ts";
import { expectsContinue, type Origin, type RequestHead } from "../../lib/http/request.ts";
import { describePush } from "../../lib/policy/git-push.ts";
import type { Verdict } from "../../lib/policy/verdict.ts";
import { signsBody } from "../credentials/aws.ts";
import { type Credentials, chooseCredentials, credentialFault, fillsBody, isBare } from "../credentials/choose.ts";
import { hasConnected, type Supply, supplyFor } from "../credentials/supply.ts";
import type { Exchange } from "../exchange.ts";
import { OverLimit } from "../limits/allowance.ts";
import type { StreamLink } from "../mcp/http-sse.ts";
import { awaitApproval } from "../mcp/parked-call.ts";
import { answerSelf } from "../self/answer.ts";
import { NO_TAG, withdrawCancelled } from "./approve.ts";
import { classifyHeld, denial, type Unowned } from "./classify.ts";
import { checkDestination, checkMethod, entriesFor, findRoute } from "./destination.ts";
import { forward } from "./forward.ts";
import type { Gate } from "./gate.ts";
import { forGit } from "./git-refusal.ts";
import { HeldBody, isSmall } from "./held-body.ts";
import { type Client, isCurrent, type ProxyLogin, readLogin, type Standing, standingOf } from "./identify.ts";
import { askerOf, questionOf, termsOf } from "./question.ts";
import { readHead } from "./read-head.ts";
import { logFailure, noteRefusal, noteVerdict, openRecord } from "./record.ts";
import { CANCELLED, INTERNAL_ERROR, LEFT, type Left, type Refusal, refusalResponse } from "./refusal.ts";

/** Where a request came from. */
export interface Arrival {
  client: Client;
  tunnel?: { origin: Origin; login: ProxyLogin };
}

/** One request on its way through the gate. */
export interface Passage {
  gate: Gate;
  exchange: Exchange;
  client: Client;
  login: ProxyLogin;
  body: HeldBody;
  record: EgressRecord;
  verdict?: Verdict;
  /** The terms under which a person has approved it. */
  approved?: string;
  /** Whether it has waited for a fresh token already. */
  renewed?: boolean;
  /** For MCP over HTTP+SSE, the stream that carries the answer. */
  link?: StreamLink;
}

/** The only thing that injection and the relay accept. */
export interface Allowed {
  kind: "allowed";
  standing: Standing;
  request: RequestHead;
  route: Route;
  verdict: Verdict | Unowned;
  credentials: Credentials;
  supply: Supply;
}

/** The request has waited, for its body, a name or a person. Policy and identity may have changed meanwhile. */
const AGAIN = { kind: "again" } as const;

async function examine(passage: Passage, request: RequestHead): Promise<Allowed | Refusal | Left | typeof AGAIN> {
  const { gate, exchange, client, login, body, record } = passage;
  const readBody = async (): Promise<Refusal | Left | typeof AGAIN> => (await body.read(exchange)) ?? AGAIN;

  const standing = standingOf(gate, client, login);
  if (standing.kind === "refusal") return standing;

  const destination = checkDestination(standing, request.origin);
  if (destination.kind === "refusal") return destination;
  const rule = checkMethod(destination, request);
  if (rule.kind === "refusal") return rule;
  const route = await findRoute(gate, standing, destination);
  if (route.kind === "refusal") return route;
  if (!isCurrent(gate, standing)) return AGAIN;

  const credentials = chooseCredentials(request, destination, rule, entriesFor(gate, standing, destination));
  const bare = isBare(request, credentials) && !hasConnected(gate, standing, request);
  const verdict = classifyHeld(standing, request, body, bare);
  if (verdict.kind === "costly") return verdict.judged.then(() => AGAIN);
  if (verdict.kind === "refusal") return verdict;
  if (verdict.kind === "needs_body") return verdict.part ? ((await body.readPush(exchange)) ?? AGAIN) : readBody();
  // Before any wait: a request that was judged as bare must not get a credential that arrives meanwhile.
  const supply = supplyFor(gate, standing, verdict);

  if (verdict.kind === "verdict") {
    passage.verdict = verdict;
    noteVerdict(record, verdict);
    await withdrawCancelled(gate, standing, verdict, request, login.sessionTag);
    if (verdict.policy === "DENY") return denial(verdict);
  }
  const fault = credentialFault(credentials);
  if (fault) return fault;
  if (supply.kind === "refusal") return supply;

  if (verdict.kind === "verdict" && verdict.policy === "ASK") {
    const { requireSessionTag, timeoutSeconds } = standing.egress.approvals;
    if (requireSessionTag && login.sessionTag === undefined) return NO_TAG;
    if (request.hasBody && !body.decoded && !verdict.push) return readBody();
    const terms = termsOf(standing, verdict, request);
    if (passage.approved !== terms) {
      const tooOften = verdict.rated && gate.limits.rates.count(passage, standing, verdict);
      if (tooOften) return tooOften;
      const shown = verdict.push ? describePush(verdict.push) : body.decoded;
      const question = await questionOf(
        body,
        askerOf(standing, login.sessionTag),
        timeoutSeconds,
        verdict,
        request,
        shown,
      );
      const refusal = await awaitApproval(passage, { standing, verdict, request }, question);
      if (refusal === LEFT) gate.limits.rates.takeBack(passage);
      passage.approved = terms;
      return refusal ?? AGAIN;
    }
  }

  const mightHelp = verdict.kind === "verdict" && verdict.unread !== undefined && !expectsContinue(request);
  if (!body.raw && isSmall(request) && (mightHelp || fillsBody(request, credentials))) return readBody();
  if (!body.raw && signsBody(request, supply)) return readBody();
  if (supply.renew && !(passage.renewed && supply.filling)) {
    passage.renewed = true;
    return (await supply.renew()) ?? AGAIN;
  }
  const tooOften = verdict.kind === "verdict" && verdict.rated && gate.limits.rates.count(passage, standing, verdict);
  if (tooOften) return tooOften;
  return { kind: "allowed", standing, request, route, verdict, credentials, supply };
}

async function conduct(passage: Passage, tunnel?: Origin): Promise<Refusal | Left | undefined> {
  const request = readHead(passage.exchange, tunnel);
  const { host, port } = request.kind === "head" ? request.origin : (tunnel ?? {});
  Object.assign(passage.record, { host, port });
  if (request.kind === "refusal") {
    const standing = standingOf(passage.gate, passage.client, passage.login);
    return standing.kind === "refusal" ? standing : request;
  }
  const tooMany = passage.body.enter(passage.exchange);
  if (tooMany) return tooMany;
  if (request.origin.host === SELF_HOST) return answerSelf(passage, request);
  const meant = passage.gate.httpSse.unlink(passage, request);
  for (;;) {
    const outcome = await examine(passage, meant);
    if (passage.exchange.departure.happened) return LEFT;
    if (outcome.kind !== "again") return outcome.kind === "allowed" ? forward(passage, outcome) : outcome;
  }
}

/** Takes one request through the gate and answers it. An exception in any phase refuses the request. */
export async function pass(gate: Gate, { client, tunnel }: Arrival, exchange: Exchange): Promise<void> {
  gate.traffic.enter();
  const { fields: record, close } = openRecord(gate, client, exchange.method);
  const body = new HeldBody(gate.limits, client.sandboxUid ?? "");
  const passage: Passage = { gate, exchange, client, login: readLogin(exchange.headers, tunnel?.login), body, record };

  const stop = await conduct(passage, tunnel?.origin).catch((error: unknown) => {
    if (error instanceof OverLimit) return error.refusal;
    logFailure(gate, error);
    return INTERNAL_ERROR;
  });
  if (stop && exchange.departure.happened) record.reason = "client_left";
  else if (stop) {
    const refusal = stop.kind === "left" ? CANCELLED : stop;
    const response =
      (await gate.httpSse.refuse(passage, refusal)) ??
      (await forGit(refusalResponse(refusal, passage.verdict?.mcp), refusal, exchange, passage.verdict));
    noteRefusal(record, { ...refusal, status: response.status });
    await passage.exchange.respond(response);
  }
  // Only now, since a client that does not read its refusal keeps the body in memory.
  body.release();
  close();
  gate.traffic.leave();
}
