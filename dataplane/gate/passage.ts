// What the phases of the pipeline hand to each other.

import type { Route } from "../../lib/destination/guard.ts";
import type { Origin, RequestHead } from "../../lib/http/request.ts";
import type { Judgement } from "../../lib/policy/judge/judge.ts";
import type { Verdict } from "../../lib/policy/rules/weigh.ts";
import type { EgressRecord } from "../../lib/store/tables/audit.ts";
import type { Client, PolicyContext, ProxyLogin } from "../assess/identity.ts";
import type { HeldBody } from "../body/request-body.ts";
import type { Credentials } from "../credentials/choose.ts";
import type { ResolvedCredential } from "../credentials/resolve.ts";
import type { Exchange } from "../exchange/exchange.ts";
import type { Left, Refusal } from "../exchange/refusal.ts";
import type { StreamLink } from "../protocols/mcp/http-sse.ts";
import type { Gate } from "./gate.ts";

/** Where a request came from. */
export interface ConnectionInfo {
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
  /** Whether the calls that it cancels have been withdrawn. */
  withdrawn?: boolean;
  /** Whether it has waited for a fresh token already. */
  renewed?: boolean;
  /** For MCP over HTTP+SSE, the stream that carries the answer. */
  link?: StreamLink;
}

export type Unowned = Extract<Judgement, { kind: "unowned" }>;

/** The only thing that injection and the relay accept. */
export interface Allowed {
  kind: "allowed";
  context: PolicyContext;
  request: RequestHead;
  route: Route;
  verdict: Verdict | Unowned;
  credentials: Credentials;
  supply: ResolvedCredential;
}

/** A request needs something first. Policy and identity may change meanwhile, so it is then examined from the top. */
export interface Wait {
  kind: "wait";
  /** Resolves to nothing if the request may go on. */
  over?: Promise<Refusal | Left | undefined>;
}

export const wait = (over?: Wait["over"]): Wait => ({ kind: "wait", over });
