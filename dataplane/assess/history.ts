// What a sandbox has done: which of it an attempt is judged by, and what the attempt adds to it.
import { memoize } from "../../lib/memoize.ts";
import type { Verdict } from "../../lib/policy/judge/verdict.ts";
import { conditionsOf } from "../../lib/policy/match/egress-history.ts";
import type { PolicySet } from "../../lib/policy/match/policy-set.ts";
import type { EgressConfig } from "../../lib/policy/model/config.ts";
import { isUnreachable, names } from "../../lib/policy/model/history.ts";
import { readsOwn } from "./created-refs.ts";
import type { Facts, HistoryNeed, Need, RecordNeed, State } from "./facts.ts";
import type { PolicyContext } from "./identity.ts";

interface Patterns {
  all: string[];
  /** Without those that only policies in Audit mode name. */
  enforced: string[];
}

const patternsIn = memoize((policySet: PolicySet) =>
  memoize((egress: EgressConfig): Patterns => {
    const policies = policySet.targets.flatMap((target) => target.policies);
    const of = (some: typeof policies): string[] => {
      const conditions = some.flatMap(({ rules }) => rules.map(({ condition }) => condition));
      const asked = [...conditionsOf(egress).values(), ...conditions].flatMap((any) => any?.did ?? []);
      return [...new Set([...asked, ...policySet.targets.flatMap(({ remembers = [] }) => remembers)])];
    };
    return { all: of(policies), enforced: of(policies.filter(({ audit }) => !audit)) };
  }),
);

/** Adds the history to the context of a sandbox whose conditions ask about it. */
export function findHistory(state: State, facts: Facts<unknown>, context: PolicyContext): HistoryNeed | undefined {
  const { all } = patternsIn(context.policySet)(context.egress);
  if (all.length === 0) return undefined;
  const history = state.histories.of(context, all);
  const { recorded } = facts;
  // A request is judged by what came before it, or "only once" would be never.
  context.history = recorded?.length
    ? { ...history, done: history.done.filter(({ name }) => !recorded.includes(name)) }
    : history;
  const waits =
    history.doubt &&
    isUnreachable([history.doubt]) &&
    !facts.open &&
    !facts.historyFailed &&
    state.histories.mayLoad(context);
  return waits ? { kind: "need", what: "history", context } : undefined;
}

/** Another replica may have seen the push that created its ref. */
export function findCreated(
  state: State,
  facts: Facts<unknown>,
  context: PolicyContext,
  verdict: Verdict,
): Need | undefined {
  const mightHelp = verdict.push && verdict.policy !== "ALWAYS" && state.created && !facts.recalled && !facts.open;
  return mightHelp && readsOwn(verdict) ? { kind: "need", what: "refs", context } : undefined;
}

/** What must be in force on every replica before the request goes out. */
export function findUnrecorded(state: State, context: PolicyContext, verdict?: Verdict): RecordNeed | undefined {
  const { history } = context;
  const actions = history && verdict?.remembered && state.histories.unrecorded(context, history, verdict.remembered);
  if (!actions) return undefined;
  return { kind: "need", what: "record", context, actions };
}

export const enforcedPatterns = ({ policySet, egress }: PolicyContext): string[] =>
  patternsIn(policySet)(egress).enforced;

/** A policy in Audit mode refuses nothing, not even for want of a record. */
export const isEnforced = ({ actions, context }: RecordNeed): boolean =>
  enforcedPatterns(context).some((pattern) => actions.some(({ name }) => names(pattern, name)));
