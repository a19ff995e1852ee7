// The work that is too large for the event loop. Everything that goes in or comes out can be cloned.
import { LRUCache } from "lru-cache";
import { cardOf } from "../../lib/policy/judge/card-of.ts";
import { judge } from "../../lib/policy/judge/judge.ts";
import type { JudgeInput, Judgement, Verdict } from "../../lib/policy/judge/verdict.ts";
import type { Claims } from "../../lib/policy/match/policy-set.ts";
import { indexTargets } from "../../lib/policy/match/policy-set.ts";
import type { TargetConfig, UrlPattern } from "../../lib/policy/model/config.ts";
import { type Filtered, filterTools } from "../../lib/policy/protocols/mcp/tool-list.ts";
import { offeredTools } from "../../lib/policy/protocols/mcp/tools.ts";
import type { Unjudged } from "../../lib/policy/protocols/protocol.ts";
import { fillRefusal } from "../../lib/policy/protocols/websocket/refusal.ts";
import type { ActionVerdict, Subject } from "../../lib/policy/rules/weigh.ts";
import { MAX_STEPS, within } from "../../lib/step-budget.ts";

/**
 * Work up to these sizes is done on the spot. Each takes a few milliseconds at worst.
 * @limit workers :: A verdict on the event loop :: A body of {INLINE.bodyBytes}, or {INLINE.jsonBytes} of JSON, and
 * {INLINE.steps} steps :: A worker does it. An open request whose body the gate no longer holds ends, if a change makes
 * it that costly to judge again
 * @limit workers :: A card, or an MCP list or event, on the event loop :: {INLINE.cardBytes}; {INLINE.messageBytes} ::
 * A worker does it
 */
export const INLINE = {
  steps: 30_000,
  bodyBytes: 64 * 1024,
  jsonBytes: 2 * 1024 * 1024,
  cardBytes: 8 * 1024,
  messageBytes: 16 * 1024,
};

export type PortableVerdict = Omit<Verdict, "target" | "wider" | "unread"> & { unread?: { overrides: boolean } };

/** The key is `portableOf` some targets. */
const policySets = new LRUCache<string, Claims & { urls: UrlPattern[] }>({
  max: 16,
  memoMethod: (text) => {
    const targets: TargetConfig[] = JSON.parse(text);
    return { ...indexTargets(targets), urls: targets.flatMap(({ urls }) => urls) };
  },
});

const withoutPrograms = (action: ActionVerdict): ActionVerdict => ({
  ...action,
  rules: action.rules.map(({ label, written }) => ({ label, written })),
});

export function portable(judgement: Judgement): PortableVerdict | Unjudged {
  if (judgement.kind === "malformed" || judgement.kind === "needs_body" || judgement.kind === "needs_lookup")
    return judgement;
  if (judgement.kind !== "verdict") throw new Error("The request is not for the target that it came with.");
  const { target: _, wider: __, actions, audit, unread, ...rest } = judgement;
  return {
    ...rest,
    actions: actions.map(withoutPrograms),
    audit: audit && withoutPrograms(audit),
    unread: unread && { overrides: unread.overrides !== undefined },
  };
}

export const JOBS = {
  judge: (config: string, input: JudgeInput): PortableVerdict | Unjudged =>
    portable(judge(policySets.memo(config), input)),

  card: cardOf,

  refusal: fillRefusal,

  tools(message: string | Buffer, subject: Subject, config: string): Filtered | undefined {
    const text = typeof message === "string" ? message : new TextDecoder().decode(message);
    const policySet = policySets.memo(config);
    const [url] = policySet.urls;
    const target = url && policySet.claims(url)[0]?.target;
    return within(MAX_STEPS, () => filterTools(text, target ? offeredTools(target, subject) : () => false));
  },
};

export type Jobs = typeof JOBS;
