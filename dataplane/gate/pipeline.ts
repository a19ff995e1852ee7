// What happens to a request, top to bottom.
import { SELF_HOST } from "../../crds/names.ts";
import type { Origin, RequestHead } from "../../lib/http/request.ts";
import { checkDestination, checkMethod, entriesFor, findRoute } from "../assess/destination.ts";
import { contextOf, isCurrent, readLogin } from "../assess/identity.ts";
import { classifyHeld } from "../assess/verdict.ts";
import { HeldBody } from "../body/request-body.ts";
import { chooseCredentials, credentialFault, isBare } from "../credentials/choose.ts";
import { hasConnected, supplyFor } from "../credentials/resolve.ts";
import type { Exchange } from "../exchange/exchange.ts";
import { readHead } from "../exchange/read-head.ts";
import { LEFT, type Left, type Refusal } from "../exchange/refusal.ts";
import { answerSelf } from "../self/answer.ts";
import { answerRefusal } from "./answer.ts";
import { askIfDue } from "./ask.ts";
import { applyVerdict, countRate } from "./decide.ts";
import { forward } from "./forward.ts";
import type { Gate } from "./gate.ts";
import { type Allowed, type ConnectionInfo, type Passage, type Wait, wait } from "./passage.ts";
import { prepare } from "./prepare.ts";
import { openRecord, refusalFor } from "./record.ts";

/** Everything between `isCurrent` and the result happens at one instant, under one policy. */
async function examine(passage: Passage, request: RequestHead): Promise<Allowed | Refusal | Wait> {
  const { gate, client, login } = passage;

  const context = contextOf(gate, client, login);
  if (context.kind === "refusal") return context;

  const destination = checkDestination(context, request.origin);
  if (destination.kind === "refusal") return destination;
  const rule = checkMethod(destination, request);
  if (rule.kind === "refusal") return rule;
  const route = await findRoute(gate, context, destination);
  if (route.kind === "refusal") return route;
  if (!isCurrent(gate, context)) return wait();

  const credentials = chooseCredentials(request, destination, rule, entriesFor(gate, context, destination));
  const bare = isBare(request, credentials) && !hasConnected(gate, context, request);
  const verdict = classifyHeld(passage, context, request, bare);
  if (verdict.kind === "refusal" || verdict.kind === "wait") return verdict;
  const stop = applyVerdict(passage, context, request, verdict) ?? credentialFault(credentials);
  if (stop) return stop;

  // Before a person is asked, so that nobody approves in vain.
  const supply = supplyFor(gate, context, verdict);
  if (supply.kind === "refusal") return supply;

  const allowed: Allowed = { kind: "allowed", context, request, route, verdict, credentials, supply };
  return askIfDue(passage, allowed) ?? prepare(passage, allowed) ?? countRate(passage, allowed) ?? allowed;
}

/** Returns nothing if the client has been answered. */
async function conduct(passage: Passage, tunnel?: Origin): Promise<Refusal | Left | undefined> {
  const { gate, exchange, client, login, record } = passage;
  const head = readHead(exchange, tunnel);
  const origin = head.kind === "head" ? head.origin : tunnel;
  record.host = origin?.host;
  record.port = origin?.port;
  if (head.kind === "refusal") {
    // A stranger learns only that it is one.
    const context = contextOf(gate, client, login);
    return context.kind === "refusal" ? context : head;
  }
  const tooMany = passage.body.enter(exchange);
  if (tooMany) return tooMany;
  if (head.origin.host === SELF_HOST) return answerSelf(passage, head);

  const request = gate.httpSse.unlink(passage, head);
  for (;;) {
    const outcome = await examine(passage, request);
    const stop = outcome.kind === "wait" ? await outcome.over : outcome.kind === "refusal" ? outcome : undefined;
    if (exchange.cancellation.happened) return LEFT;
    if (stop) return stop;
    if (outcome.kind === "allowed") return await forward(passage, outcome);
  }
}

/** Takes one request through the gate and answers it. An exception in any phase refuses the request. */
export async function pass(gate: Gate, { client, tunnel }: ConnectionInfo, exchange: Exchange): Promise<void> {
  gate.traffic.enter();
  const { fields: record, close } = openRecord(gate, client, exchange.method);
  const body = new HeldBody(gate.limits, client.sandboxUid ?? "");
  const passage: Passage = { gate, exchange, client, login: readLogin(exchange.headers, tunnel?.login), body, record };

  const stop = await conduct(passage, tunnel?.origin).catch((error: unknown) => refusalFor(gate, error));
  if (stop) await answerRefusal(passage, stop);
  // Only now, since a client that does not read its refusal keeps the body in memory.
  body.release();
  close();
  gate.traffic.leave();
}
