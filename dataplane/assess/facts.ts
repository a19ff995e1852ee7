// What `assess` is given, and what it answers.

import type { HostAnswers } from "../../lib/approvals/host-answers.ts";
import type { Guard, Route } from "../../lib/destination/guard.ts";
import type { Parent } from "../../lib/destination/parent.ts";
import type { Endpoint } from "../../lib/endpoint.ts";
import type { RequestHead } from "../../lib/http/request.ts";
import type { EntriesOf } from "../../lib/inject/entry.ts";
import type { Budgets } from "../../lib/leases/budgets.ts";
import type { Histories } from "../../lib/leases/histories.ts";
import type { JudgeInput, Verdict } from "../../lib/policy/judge/verdict.ts";
import type { Answers } from "../../lib/policy/lookups/reads.ts";
import type { ClusterConfig } from "../../lib/policy/model/config.ts";
import type { Cause, NamedAction } from "../../lib/policy/model/history.ts";
import type { ToolChanges } from "../../lib/policy/protocols/mcp/changes.ts";
import type { Found, Parsed, Read } from "../../lib/policy/protocols/protocol.ts";
import type { StopCache } from "../../lib/stops/stop-cache.ts";
import type { ToolMemory } from "../../lib/tools/memory.ts";
import type { Estimate } from "../../lib/usage/estimate.ts";
import type { HeldBody } from "../body/request-body.ts";
import type { FieldSearch } from "../credentials/foreign-fields.ts";
import type { Screening } from "../credentials/hand-outs.ts";
import type { Injection } from "../credentials/inject.ts";
import type { Due, KnownTokens, ResolvedCredential } from "../credentials/resolve.ts";
import type { Exchange, OpenSocket } from "../exchange/exchange.ts";
import type { Head } from "../exchange/read-head.ts";
import type { Refusal } from "../exchange/refusal.ts";
import type { Charge } from "../limits/charges.ts";
import type { Jobs } from "../workers/jobs.ts";
import type { CreatedRefs } from "./created-refs.ts";
import type { Findings } from "./findings.ts";
import type { Client, Directory, PolicyContext, ProxyLogin } from "./identity.ts";

/** A read-only view of the gate's memory. */
export interface State extends Directory {
  entriesOf: EntriesOf;
  tokens: KnownTokens;
  answers: Pick<HostAnswers, "get">;
  budgets: Pick<Budgets, "holds">;
  tools?: Pick<ToolMemory, "get">;
  stops?: Pick<StopCache, "has">;
  histories: Pick<Histories, "of" | "mayLoad" | "unrecorded">;
  created?: Pick<CreatedRefs, "of">;
  /** A keyed hash, which is the same on every replica. */
  digest(value: unknown): string;
  guardFor(cluster: ClusterConfig): Pick<Guard, "nameOf" | "check">;
  parent?: Pick<Parent, "trouble">;
  /** A name's addresses, if they have been looked up a moment ago. */
  addressesOf(name: string): string[] | undefined;
}

export interface TunnelAttempt {
  kind: "tunnel";
  via: "CONNECT" | "SOCKS5";
  endpoint: Endpoint;
}

/** A request whose head is malformed is its refusal, which only a sandbox gets to hear. */
export type RequestAttempt = Head | Refusal;

/** What is known of one attempt. Whoever meets a need adds the result. */
export interface Facts<Attempt = RequestAttempt> {
  attempt: Attempt;
  client: Client;
  login: ProxyLogin;
  addresses?: string[];
  /** Set for a message on a WebSocket, which has its connection and its credential already. */
  socket?: Pick<OpenSocket, "addresses" | "bare" | "opened">;
  body?: Pick<HeldBody, "raw" | "decoded" | "start">;
  /** What the gate's own reads have found, by their keys. Each round makes a new map. */
  answers?: Answers["answers"];
  /** Stands for any other answer, where no read can be made. */
  assumed?: Found;
  /** Set if this is one of those reads. */
  lookup?: Exchange["lookup"];
  /** Of a large call of a model, once its body has been read for that. */
  estimate?: Estimate;
  /** How the MCP tools that it calls have changed. */
  toolChanges?: ToolChanges;
  /** What a worker has answered to that need. */
  judged?: { need: WorkerNeed; judgement: ReturnType<Jobs["judge"]> };
  /** The search of a large body for a foreign credential, once it is done. */
  searched?: FieldSearch;
  /** Whether the token has just been renewed, or a renewal has failed while it is still good. */
  renewed?: boolean;
  /** The key of the approval need that a person has met. */
  approvalKey?: string;
  /** The keys of the charges that its card has paid. */
  paid?: string[];
  /** The limits that it would go over, and that ask a person then. */
  over?: JudgeInput["over"];
  /** Until when it waits for other calls to settle their tokens. */
  settleBy?: number;
  /** Set once the refs that the sandbox has created on other replicas have been read. */
  recalled?: boolean;
  /** Set if the sandbox's history could not be read. */
  historyFailed?: boolean;
  /** The names that this request was the first to add to its sandbox's history. */
  recorded?: string[];
  /** Set if a record that only policies in Audit mode ask for has failed. */
  unrecorded?: boolean;
  /** Gives the request that the origin is to get, where its protocol hides that from the client. */
  rewrite?(verdict?: Verdict): Head | Refusal;
  /** Set for a second look at what is under way, which asks only whether it would be refused now. */
  open?: { personal?: boolean };
}

/** A request with a target. */
export interface Judged {
  context: PolicyContext;
  request: RequestHead;
  verdict: Verdict;
}

export type AddressNeed = { kind: "need"; what: "addresses"; name: string; host: string };
/** A person's answer about a host. The request is absent for a tunnel. */
export type HostNeed = {
  kind: "need";
  what: "host";
  context: PolicyContext;
  endpoint: Endpoint;
  request?: RequestHead;
  because?: Cause[];
};
export type HistoryNeed = { kind: "need"; what: "history"; context: PolicyContext };
export type RecordNeed = { kind: "need"; what: "record"; context: PolicyContext; actions: NamedAction[] };
export interface WorkerNeed {
  kind: "need";
  what: "worker";
  config: string;
  input: JudgeInput;
  /** Judges without a worker, if that takes few steps. Absent where steps would not bound the time. */
  attempt?(): ReturnType<Jobs["judge"]> | undefined;
}
export type LookupNeed = { kind: "need"; what: "lookup"; reads: Read[] };
export type ToolsNeed = { kind: "need"; what: "tools"; changes?: ToolChanges };
export type SearchNeed = { kind: "need"; what: "search"; search: FieldSearch; steps: Iterable<() => void> };
export type BudgetNeed = { kind: "need"; what: "budget"; charge: Charge };
export type ApprovalNeed = { kind: "need"; what: "approval"; key: string; charges: Charge[] } & Judged;

/** Something that takes I/O, time or a person. Once it is met, the attempt is assessed from the top. */
export type Need =
  | HistoryNeed
  | HostNeed
  | AddressNeed
  | { kind: "need"; what: "body"; part?: keyof Parsed }
  | WorkerNeed
  | LookupNeed
  | SearchNeed
  | BudgetNeed
  | ToolsNeed
  | { kind: "need"; what: "refs"; context: PolicyContext }
  | { kind: "need"; what: "estimate"; steps: Iterator<undefined, Estimate> }
  | { kind: "need"; what: "token"; due: Due; context: PolicyContext }
  | ApprovalNeed
  | RecordNeed;

/** Only a request to a host with a target is screened. */
export type Screened = Injection & { screening?: Screening };

export interface ForwardPlan {
  kind: "forward";
  context: PolicyContext;
  request: RequestHead;
  /** Absent if no target owns the request. */
  verdict?: Verdict;
  /** As it was judged. */
  bare: boolean;
  route: Route;
  credential: ResolvedCredential;
  injection: Screened;
  charges: Charge[];
  /** Set if one of those is of tokens. */
  estimate?: Estimate;
  /** Notes the host's secrets, for the time after they have been replaced. */
  remember(): void;
}

/** "self" is for the gate's own host. */
export type RequestPlan = ForwardPlan | { kind: "self"; request: RequestHead };

/** The answer to a second look at a request that may go on. */
export type StillOpen = { kind: "open" };

/** What happens if a tunnel turns out to carry TLS, or something that is neither TLS nor HTTP. */
export interface TunnelPlan {
  kind: "tunnel";
  route: Route;
  tls: "splice" | "intercept" | Refusal;
  other: "splice" | Refusal;
}

export interface Assessment<Outcome> {
  found: Findings;
  outcome: Refusal | Outcome;
}
