import type { HostAnswer } from "../../lib/approvals/host-answers.ts";
import type { Route } from "../../lib/destination/guard.ts";
import type { Verdict } from "../../lib/policy/judge/verdict.ts";
import type { AllowConfig } from "../../lib/policy/model/config.ts";
import type { Destination } from "./destination.ts";
import type { PolicyContext } from "./identity.ts";

/** What the checks found, as far as they came. */
export interface Findings {
  context?: PolicyContext;
  destination?: Destination;
  rule?: AllowConfig;
  /** What a person has said about the host, where the rule asks. */
  answer?: HostAnswer;
  route?: Route;
  verdict?: Verdict;
  /** Whose memory of an MCP server's tools holds for it. */
  toolsOwner?: string;
}

/** Every field is there from the start, so that V8 sees one shape. */
export const noFindings = (): Findings => ({
  context: undefined,
  destination: undefined,
  rule: undefined,
  answer: undefined,
  route: undefined,
  verdict: undefined,
  toolsOwner: undefined,
});

/** Keeps the latest of each. */
export function addFindings(known: Findings, found: Findings): void {
  known.context = found.context ?? known.context;
  known.destination = found.destination ?? known.destination;
  known.rule = found.rule ?? known.rule;
  known.answer = found.answer ?? known.answer;
  known.route = found.route ?? known.route;
  known.verdict = found.verdict ?? known.verdict;
  known.toolsOwner = found.toolsOwner ?? known.toolsOwner;
}

export type Identified = Findings & { context: PolicyContext };
