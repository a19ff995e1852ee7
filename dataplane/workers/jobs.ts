// The work that is too large for the event loop. Everything that goes in or comes out can be cloned.
import { LRUCache } from "lru-cache";
import { cardOf } from "../../lib/policy/judge/card-of.ts";
import { type JudgeInput, type Judgement, judge } from "../../lib/policy/judge/judge.ts";
import { openPolicySet, type PolicySet } from "../../lib/policy/match/policy-set.ts";
import { type Filtered, filterTools } from "../../lib/policy/protocols/mcp/tool-list.ts";
import { offeredTools } from "../../lib/policy/protocols/mcp/tools.ts";
import type { ActionVerdict, Subject, Verdict } from "../../lib/policy/rules/weigh.ts";
import { MAX_STEPS, within } from "../../lib/step-budget.ts";

export type PortableVerdict = Omit<Verdict, "target" | "unread"> & { unread?: { overrides: boolean } };

/** The key is the JSON of a namespace's configuration with a single target. */
const policySets = new LRUCache<string, PolicySet>({ max: 16, memoMethod: (text) => openPolicySet(JSON.parse(text)) });

const withoutPrograms = (action: ActionVerdict): ActionVerdict => ({
  ...action,
  rules: action.rules.map(({ label, written }) => ({ label, written })),
});

export const JOBS = {
  judge(config: string, input: JudgeInput): PortableVerdict | Extract<Judgement, { kind: "malformed" | "needs_body" }> {
    const judgement = judge(policySets.memo(config), input);
    if (judgement.kind === "malformed" || judgement.kind === "needs_body") return judgement;
    if (judgement.kind !== "verdict") throw new Error("The request is not for the target that it came with.");
    const { target: _, actions, audit, unread, ...rest } = judgement;
    return {
      ...rest,
      actions: actions.map(withoutPrograms),
      audit: audit && withoutPrograms(audit),
      unread: unread && { overrides: unread.overrides !== undefined },
    };
  },

  card: cardOf,

  /** Without a configuration, no tool is offered. */
  tools(message: string | Buffer, subject: Subject, config?: string): Filtered | undefined {
    const text = typeof message === "string" ? message : new TextDecoder().decode(message);
    const policySet = config === undefined ? undefined : policySets.memo(config);
    const [url] = policySet?.config.targets[0]?.urls ?? [];
    const target = url && policySet?.claims(url)[0]?.target;
    return within(MAX_STEPS, () => filterTools(text, target ? offeredTools(target, subject) : () => false));
  },
};

export type Jobs = typeof JOBS;
