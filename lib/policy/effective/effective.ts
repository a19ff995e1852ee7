// What the gate can make of each of a target's actions, before any request is known. The console, the API, a
// sandbox's own listing and `suggest` all read it here.
import type { LabelSelector, Policy } from "../../../crds/common.ts";
import type { Action } from "../../../crds/external-app.ts";
import type { Rule, TargetRef } from "../../../crds/gated-action-policy.ts";
import { foldKey } from "../../json/parse.ts";
import { mayUse } from "../judge/judge.ts";
import { type Claims, type GatedRule, nameOf, type Target } from "../match/policy-set.ts";
import { isFloor, isShared, type PolicyConfig } from "../model/config.ts";
import { withoutCase } from "../protocols/mcp/tools.ts";
import { UNSPECIFIED } from "../rules/weigh.ts";
import { type Given, type Narrowed, narrow, outcomesOf, reachable, stricter, union } from "./outcomes.ts";
import { type Overlap, overlapsOf } from "./wider.ts";

export interface EffectiveTarget extends TargetRef {
  displayName: string;
  hosts: string[];
  /** Why every action is DENY. */
  closed?: string;
  users?: string[];
  trustToolChanges?: boolean;
  podSelector?: LabelSelector;
  actions: EffectiveAction[];
}

/** What one target's policies make of one action. */
export interface Ruling {
  /** For an MCP server, whose tools the gate does not know, a rule's pattern. */
  id: string;
  default: Policy;
  /** What a request may get, mildest first. Where there are several, the request or its sandbox decides. */
  outcomes: Policy[];
  /** The rules that can decide it. */
  rules: (Rule & Pick<PolicyConfig, "users" | "podSelector" | "audit"> & { label: string })[];
  /** Whether a request can be left to the default. */
  defaulted: boolean;
}

export interface EffectiveAction extends Ruling {
  description?: string;
  /** The parts of a request that its conditions read. */
  dependsOn: string[];
  /** The outcomes of each kind of push, if they differ. */
  pushes?: Record<keyof typeof PUSHES, Policy[]>;
  /** The outcomes of a request that goes out without any credential, if they are others. */
  notConnected?: Policy[];
  /** What floors and targets with a shorter URL can add. One that refuses every such request says why. */
  wider: (Ruling & { target: TargetRef; closed?: string })[];
}

export interface Asked extends Pick<Given, "user" | "labels" | "history"> {
  /** The tools of an MCP server to answer for, in place of its rules' patterns. */
  tools?: string[];
}

const PUSHES = {
  ordinary: { git: { force: false, delete: false } },
  force: { git: { force: true, delete: false }, risk: "force" },
  deletion: { git: { force: true, delete: true }, risk: "delete" },
} as const;
const PARTS = ["method", "params", "query", "body", "args", "git"];

type Kind = Pick<EffectiveAction, "id" | "description" | "default"> & { action?: Action };
type Answer = Pick<EffectiveAction, "outcomes" | "defaulted" | "wider"> & { reached: Narrowed[] };

function kindsOf(target: Target, given: Given, tools: string[] | undefined): Kind[] {
  if (target.kind !== "MCPServer") {
    const others: Kind = { id: UNSPECIFIED, description: "Any other request", default: "ASK" };
    const kinds = [...target.actions.map((action) => ({ ...action, action })), others];
    if (!isFloor(target)) return kinds;
    // A floor says nothing of an action that none of its rules names.
    const ruled = ({ id }: Kind): boolean => reachable(narrow(target, given), id, given).length > 0;
    return kinds.filter(ruled).map((kind) => ({ ...kind, default: "ALWAYS" }));
  }
  if (tools) return tools.map((id) => ({ id, default: "ASK" }));
  const patterns = new Set(narrow(target, given).flatMap(({ rules }) => rules.map(({ rule }) => rule.written.action)));
  patterns.delete("*");
  const others: Kind = { id: "*", description: "Any other tool", default: "ASK" };
  return [...[...patterns].map((id): Kind => ({ id, default: "ASK" })), others];
}

/** Only names. A condition's values may be other people's addresses, or a limit that invites splitting a request. */
function partsReadBy({ condition, written }: GatedRule): string[] {
  if (!condition) return [];
  const keys = [...condition.keys, ...condition.params, ...condition.git];
  const lookups = [...(written.when ?? "").matchAll(/\b(\w+)\.(\w+)/g)].filter(([, , key = ""]) => keys.includes(key));
  const parts = PARTS.filter((part) => condition.variables.has(part)).flatMap((part) => {
    const fields = lookups.flatMap(([field, variable]) => (variable === part ? field : []));
    return fields.length > 0 ? fields : part;
  });
  return condition.did.length > 0 ? [...parts, "history"] : parts;
}

function rulesOf(reached: Narrowed[]): Ruling["rules"] {
  const rules = reached.flatMap(({ policy: { users, podSelector, audit }, rules }) =>
    rules.map(({ rule }) => ({ ...rule.written, label: rule.label, users, podSelector, audit })),
  );
  return [...new Map(rules.map((rule) => [rule.label, rule])).values()];
}

function closedFor(target: Target, { user }: Given): string | undefined {
  const open = user === undefined || mayUse(target, user ?? undefined);
  return target.closed ?? (open ? undefined : `it is not open to ${user ?? "a sandbox without a user"}`);
}

/** Answers for requests of which the same is given. `bare` ones go out without a credential, and skip a default ASK. */
function answerer(target: Target, given: Given): (kind: Kind, parts: Overlap[][], bare?: boolean) => Answer {
  const known = new Map<Target, { policies: Narrowed[]; answers: Map<string, Omit<Answer, "wider">> }>();
  let caseless: Target | undefined;
  function ask(of: Target, id: string, fallback: Policy, skipsAsk = false): Omit<Answer, "wider"> {
    const { policies, answers } = known.get(of) ?? { policies: narrow(of, given), answers: new Map() };
    known.set(of, { policies, answers });
    const otherwise = skipsAsk && fallback === "ASK" ? "ALWAYS" : fallback;
    const key = `${otherwise} ${id}`;
    if (!answers.has(key)) {
      const reached = reachable(policies, id, given);
      answers.set(key, { reached, ...outcomesOf(reached, id, isFloor(of) ? undefined : otherwise, given) });
    }
    return answers.get(key);
  }

  function own({ id, default: fallback }: Kind, bare: boolean): Omit<Answer, "wider"> {
    const exact = ask(target, id, fallback, bare);
    if (target.kind !== "MCPServer") return exact;
    caseless ??= { ...target, policies: target.policies.map(withoutCase) };
    if (foldKey(id) === id && caseless.policies.every((any, index) => any === target.policies[index])) return exact;
    const loose = ask(caseless, foldKey(id), fallback);
    return {
      reached: [...loose.reached, ...exact.reached],
      outcomes: stricter(exact.outcomes, loose.outcomes),
      defaulted: exact.defaulted && loose.defaulted,
    };
  }

  function added(
    overlaps: Overlap[],
    id: string,
    bare: boolean,
    found: Map<string, Answer["wider"][number]>,
  ): Policy[] {
    let outcomes: Policy[] = ["ALWAYS"];
    // A default of ASK holds only for an action that no narrower target has decided.
    const decided = new Map([id, UNSPECIFIED].map((any) => [any, true]));
    for (const { target: other, tied, whole, actions } of overlaps) {
      const ref = { kind: other.kind, name: other.name };
      const closed = tied ? `it has the same URL as ${nameOf(target)}` : closedFor(other, given);
      let [sure, possible]: [Policy[], Policy[]] = [["ALWAYS"], []];
      for (const { action, sure: certain, shared } of closed ? [{ sure: true }] : actions) {
        const { id: name = UNSPECIFIED, default: fallback = "ASK" } = action ?? {};
        const skips =
          isShared(other) && !isShared(target)
            ? [false]
            : bare || shared || decided.get(name)
              ? [true]
              : decided.has(name)
                ? [true, false]
                : [false];
        const answers = closed ? [] : skips.map((skipsAsk) => ask(other, name, fallback, skipsAsk));
        const gives: Policy[] = closed ? ["DENY"] : union(...answers.map((any) => any.outcomes));
        if (certain) sure = stricter(sure, gives);
        else possible = union(possible, gives);
        const usual = isFloor(other) ? "ALWAYS" : fallback;
        const { reached = [], defaulted = true } = answers[0] ?? {};
        const ruling = { id: name, default: usual, outcomes: gives, rules: rulesOf(reached), defaulted };
        // A floor's rate limit, or its rule in Audit mode, is shown although it holds nothing up.
        if (gives.at(-1) !== "ALWAYS" || (isFloor(other) && ruling.rules.length > 0))
          found.set(`${nameOf(ref)} ${name}`, { ...ruling, target: ref, closed });
      }
      for (const { action, sure } of actions)
        if (action && !isFloor(other)) decided.set(action.id, decided.get(action.id) || (sure && whole));
      const alone = closed || actions.some((any) => any.sure) ? sure : [];
      outcomes = stricter(outcomes, union(whole ? [] : ["ALWAYS"], alone, stricter(sure, possible)));
    }
    return outcomes;
  }

  return (kind, parts, bare = false) => {
    const { outcomes, ...rest } = own(kind, bare);
    const found = new Map<string, Answer["wider"][number]>();
    const more = union(...parts.map((overlaps) => added(overlaps, kind.id, bare, found)));
    return { ...rest, outcomes: more.length > 0 ? stricter(outcomes, more) : outcomes, wider: [...found.values()] };
  };
}

const differ = (...sets: Policy[][]): boolean => new Set(sets.map(String)).size > 1;

/** `claims` are those of the target's namespace. The result holds nothing of a credential. */
export function effectivePolicy(claims: Claims, target: Target, { tools, ...given }: Asked = {}): EffectiveTarget {
  const { kind, name, displayName, users, podSelector, trustToolChanges, credential } = target;
  const closed = closedFor(target, given);
  const plain = answerer(target, given);
  const pushing = Object.values(PUSHES).map((push) => answerer(target, { ...given, ...push }));

  function resolve(one: Kind): EffectiveAction {
    const { id, description, default: fallback, action } = one;
    const parts = overlapsOf(claims, target, action);
    const pushes = action?.match.filter(({ git }) => git === "push").length ?? 0;
    const answerers = [
      ...(pushes > 0 ? pushing : []),
      ...(pushes > 0 && pushes === action?.match.length ? [] : [plain]),
    ];
    const answers = answerers.map((answer) => answer(one, parts));
    const outcomes = union(...answers.map((any) => any.outcomes));
    const reached = answers.flatMap((any) => any.reached);
    const wider = new Map(answers.flatMap((any) => any.wider).map((any) => [`${nameOf(any.target)} ${any.id}`, any]));
    const defaulted = answers.some((any) => any.defaulted);
    const ruling = { id, description, default: fallback, rules: rulesOf(reached), defaulted };
    if (closed) return { ...ruling, outcomes: ["DENY"], dependsOn: [], wider: [] };

    const [ordinary = [], force = [], deletion = []] = answers.map((any) => any.outcomes);
    const byPush = pushes > 0 && differ(ordinary, force, deletion) ? { ordinary, force, deletion } : undefined;
    const open = reached.flatMap(({ policy, rules }) => (policy.audit ? [] : rules.filter((any) => any.open)));
    const read = [...open.flatMap(({ rule }) => partsReadBy(rule)), ...(byPush ? ["git.force", "git.delete"] : [])];
    const mayBeBare = kind !== "MCPServer" && credential.state === "unconnected";
    const bare = mayBeBare ? union(...answerers.map((answer) => answer(one, parts, true).outcomes)) : outcomes;
    return {
      ...{ ...ruling, outcomes, wider: [...wider.values()], pushes: byPush },
      dependsOn: outcomes.length > 1 ? [...new Set(read)] : [],
      notConnected: differ(bare, outcomes) ? bare : undefined,
    };
  }

  const hosts = [...new Set(target.urls.map(({ host }) => host))];
  return {
    kind,
    name,
    displayName,
    users,
    trustToolChanges,
    podSelector,
    closed,
    hosts,
    actions: kindsOf(target, given, tools).map(resolve),
  };
}
