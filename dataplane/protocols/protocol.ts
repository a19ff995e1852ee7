// What a protocol does on the wire. How its requests are classified is in lib/policy/protocols.

import type { Duplex } from "node:stream";
import type { ApprovalRequest, Report } from "../../lib/approvals/request.ts";
import type { Header } from "../../lib/http/headers.ts";
import type { Parsed } from "../../lib/policy/protocols/protocol.ts";
import type { EgressRecord } from "../../lib/store/tables/audit.ts";
import type { Facts, ForwardPlan, Judged } from "../assess/facts.ts";
import type { Findings } from "../assess/findings.ts";
import type { HeldBody } from "../body/request-body.ts";
import type { Stage } from "../body/stages.ts";
import type { Secret } from "../credentials/scrubber.ts";
import type { Cancellation } from "../exchange/cancellation.ts";
import type { Exchange } from "../exchange/exchange.ts";
import type { Response } from "../exchange/message.ts";
import type { Head } from "../exchange/read-head.ts";
import type { Refusal, Stop } from "../exchange/refusal.ts";
import type { MeteredCall } from "../usage/metered-call.ts";

/** A request may need an answer about its host, and then an approval of its own. */
export type Reports = Partial<Record<"host" | "action", Report>>;

/** One request on its way through the gate. */
export interface Call {
  exchange: Exchange;
  facts: Facts;
  /** The latest of each finding. A second look keeps them current. */
  found: Findings;
  body: HeldBody;
  record: EgressRecord;
  /** Tells the approvals that have released it what came of that. */
  reports?: Reports;
  /** Set once it is being forwarded. */
  plan?: ForwardPlan;
  /** Ends the call if the lease on its history has lapsed unnoticed. It comes before more of the client's bytes go out. */
  beforeBytes?(): void;
  /** Set as a call of a model goes out. */
  metered?: MeteredCall;
  /** Ends its origin's side, if that goes on when the client has left. */
  atOrigin?: Cancellation;
  /** Its record waits for this, if it goes on after it has been passed. */
  lasts?: Promise<void>;
  /** Set while a worker judges it for a second look. */
  reviewing?: Promise<void>;
  /** Takes a message on its WebSocket, or a lookup for it, through the gate as a request of the same client. */
  pass(inner: Exchange): Promise<void>;
}

/** In the order of a request's life. Each returns undefined, at once, for a request that is not the protocol's. */
export interface WireProtocol {
  /** Gives the request to assess, in the place of the one that came. */
  receive?(call: Call, head: Head): Head | undefined;
  /** Meets the need for a part at the start of the body. */
  readStart?(call: Call, part: keyof Parsed): Promise<Stop | undefined> | undefined;
  /** Acts on the first verdict, whatever that is. */
  onVerdict?(call: Call, judged: Judged): Promise<unknown> | undefined;
  /** Wraps the wait for a person. */
  ask?(call: Call, judged: Judged, request: ApprovalRequest, ask: Ask): Promise<Stop | undefined> | undefined;
  relay?(call: Call, plan: ForwardPlan): Relay | undefined;
  /** Puts a refusal in the form that the client shows to the agent. */
  refuse?(call: Call, refusal: Refusal): Response | Promise<Response> | undefined;
}

/** Resolves to nothing if the request was approved. */
export type Ask = (request: ApprovalRequest) => Promise<Stop | undefined>;

export interface Relay {
  /** Set on the request before it is signed. */
  header?: Header;
  /** Gives the client another response than the origin's. */
  replace?(response: Response): Promise<Response> | undefined;
  /** Gives the connection that the client is joined to, if the response has one. Throws if the response may not pass. */
  upgrade?(response: Response, secrets: Secret[], masked: string[]): Duplex | undefined;
  /** They come before the scrubber. */
  stages?(response: Response): Stage[];
}

/** The answer of the first protocol that has one. */
export function firstAnswer<T>(
  protocols: WireProtocol[],
  hook: (protocol: WireProtocol) => T | undefined,
): T | undefined {
  for (const protocol of protocols) {
    const answer = hook(protocol);
    if (answer !== undefined) return answer;
  }
  return undefined;
}
