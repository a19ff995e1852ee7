// What happens to a request, from its head to its log line. `assess` decides, and this does what it says.

import type { Origin, RequestHead } from "../../lib/http/request.ts";
import type { Budgets } from "../../lib/leases/budgets.ts";
import type { Histories } from "../../lib/leases/histories.ts";
import { assess } from "../assess/assess.ts";
import type { State } from "../assess/facts.ts";
import { addFindings, type Findings, noFindings } from "../assess/findings.ts";
import type { Client, ProxyLogin } from "../assess/identity.ts";
import { readLogin } from "../assess/identity.ts";
import { HeldBody } from "../body/request-body.ts";
import type { Exchange } from "../exchange/exchange.ts";
import { refusalFor } from "../exchange/failure.ts";
import { readHead } from "../exchange/read-head.ts";
import type { Refusal, Stop } from "../exchange/refusal.ts";
import { CANCELLED, LEFT, refusalResponse } from "../exchange/refusal.ts";
import type { Limits } from "../limits/limits.ts";
import type { Call, WireProtocol } from "../protocols/protocol.ts";
import { firstAnswer } from "../protocols/protocol.ts";
import type { Upstream } from "../relay/upstream.ts";
import { ownBudgets } from "../self/budgets.ts";
import { selfPage } from "../self/page.ts";
import { usableTargets } from "../self/view.ts";
import { spend } from "./budgets.ts";
import { forward } from "./forward.ts";
import type { Meet } from "./needs.ts";
import { report, stopped } from "./outcome.ts";
import type { Records } from "./record.ts";
import { noteRefusal, noteVerdict } from "./record.ts";
import { reviewRequest } from "./review.ts";
import type { Traffic } from "./traffic.ts";

/** Where a request came from. */
export interface ConnectionInfo {
  client: Client;
  tunnel?: { origin: Origin; login: ProxyLogin };
}

export interface PipelineParts {
  state: State;
  meet: Meet;
  protocols: WireProtocol[];
  upstream: Upstream;
  histories: Histories;
  limits: Limits;
  budgets: Budgets;
  traffic: Traffic;
  records: Records;
}

/** Takes one request through the gate and answers it. An exception in any step refuses the request. */
export type Pass = (connection: ConnectionInfo, exchange: Exchange) => Promise<void>;

export function createPipeline(parts: PipelineParts): Pass {
  const { state, meet, protocols, upstream, histories, limits, budgets, traffic, records } = parts;
  /** Policy and identity may change during any wait, so each is followed by a new assessment. */
  async function conduct(call: Call): Promise<Stop | undefined> {
    const { facts, exchange } = call;
    if (facts.attempt.kind === "head") {
      const head = facts.attempt;
      const tooMany = call.body.enter(exchange) ?? call.body.takeArrived(exchange);
      if (tooMany) return tooMany;
      facts.attempt = firstAnswer(protocols, (protocol) => protocol.receive?.(call, head)) ?? head;
    }
    while (!exchange.cancellation.happened) {
      const { found, outcome } = assess(state, facts);
      const acting = learn(call, found);
      if (acting) await acting;
      else if (outcome.kind === "forward") {
        if (outcome.context.history) call.beforeBytes = histories.noticeLapse.bind(histories, outcome.context);
        return await forward(upstream, protocols, call, outcome, spend(budgets, outcome.charges, outcome.estimate));
      } else if (outcome.kind === "self") return answerSelf(call, outcome.request);
      else if (outcome.kind === "need") {
        const stop = await meet(call, outcome);
        if (stop) return stop;
      } else return outcome;
    }
    return LEFT;
  }

  /** Keeps the findings, and lets the request's protocol act on its first verdict. */
  function learn(call: Call, found: Findings): Promise<unknown> | undefined {
    const { context, verdict } = found;
    const { attempt: request } = call.facts;
    const first = !call.found.verdict;
    addFindings(call.found, found);
    if (!first || !context || !verdict || request.kind !== "head") return undefined;
    return firstAnswer(protocols, (protocol) => protocol.onVerdict?.(call, { context, verdict, request }));
  }

  async function answerSelf({ exchange, found, body, record }: Call, request: RequestHead): Promise<Stop | undefined> {
    await limits.turnFor(body.sandboxUid);
    if (exchange.cancellation.happened || !found.context) return LEFT;
    const left = await ownBudgets(budgets, found.context, usableTargets(found.context));
    // Pages that have waited for the same counts would otherwise all be made in one turn.
    if (left.length > 0) await limits.turnFor(body.sandboxUid);
    const page = selfPage(state, found.context, request, left);
    if ("kind" in page) return page;
    const noRoom = body.charge(page.body?.content.length ?? 0);
    if (noRoom) return noRoom;
    Object.assign(record, { event: "egress_allow", reason: "self", status: page.status });
    await exchange.respond(page);
    return undefined;
  }

  async function answerRefusal(call: Call, stop: Stop): Promise<void> {
    const { exchange, record, found, plan } = call;
    const { happened, reason } = exchange.cancellation;
    if (found.verdict && !plan) noteVerdict(record, found.verdict);
    if (happened && !reason) return void Object.assign(record, { reason: "client_left" });
    const refusal = stop.kind === "left" ? (reason ?? CANCELLED) : stop;
    if (refusal.code === "rate_limited" && refusal.detail === "rule") limits.note("rule");
    const response = await (firstAnswer(protocols, (any) => any.refuse?.(call, refusal)) ?? refusalResponse(refusal));
    noteRefusal(record, { ...refusal, status: response.status });
    await exchange.respond(response);
  }

  return async function pass({ client, tunnel }, exchange) {
    traffic.enter();
    const attempt = readHead(exchange, tunnel?.origin);
    const { record, close } = records.open(
      client,
      attempt.kind === "head" ? attempt.origin : tunnel?.origin,
      exchange.method,
      exchange.headers,
    );
    const body = new HeldBody(limits, client.sandboxUid ?? "");
    const facts = {
      attempt,
      client,
      login: readLogin(exchange.headers, tunnel?.login),
      body,
      lookup: exchange.lookup,
      addresses: undefined,
    };
    if (exchange.lookup) record.lookup = true;
    const call: Call = {
      exchange,
      facts,
      found: noFindings(),
      body,
      record,
      plan: undefined,
      pass: (inner) => pass({ client, tunnel }, inner),
    };
    const review = (): Refusal | undefined => reviewRequest(state, meet, call);
    const end = (refusal: Refusal): void => {
      exchange.cancellation.announce(refusal);
      call.atOrigin?.announce(refusal);
    };
    body.onRelease(traffic.watch(body.sandboxUid, { namespace: record.namespace, review, end }));

    let stop: Stop | undefined;
    try {
      stop = await conduct(call);
    } catch (error) {
      stop = refusalFor(records.log, error);
    }
    // If it has gone out, that has been reported, and stands.
    if (stop && call.reports) report(call, stopped(exchange.cancellation.reason ?? stop));
    if (stop) await answerRefusal(call, stop);
    // Only now, since a client that does not read its refusal keeps the body in memory.
    body.release();
    if (call.lasts) void call.lasts.then(close);
    else close();
    traffic.leave();
  };
}
