// What a protocol tells the judge and the card. Its behaviour on the wire, if it has any, is in dataplane/protocols.
//
// A new protocol is a folder here and a line in all.ts. It declares what a verdict keeps for it with `declare module`,
// fills that in `keep`, and sets `claimed` on the readings that are surely its own. rest/ is the shortest example, and
// git/ a fuller one. Beyond that, a protocol touches:
// - for a new kind of `match`: crds/external-app.ts, match/route-index.ts, match/catalog-match.ts, compile/check-match.ts,
//   compile/check-lookup.ts, effective/regions.ts, dataplane/self/verdicts.ts, and `needsVersion2` in compile/namespace.ts,
//   so that an older replica cannot overlook it. Raise CONFIG_VERSION if its value has been released, and run
//   `npm run generate`;
// - for a new variable in conditions: cel/, compile/policy.ts, judge/match-actions.ts and effective/effective.ts;
// - for a short way to write its requests in `explain` and tests: cli/explain/sample.ts, cli/check/ and cli/commands/local.ts.
import type { Policy } from "../../../crds/common.ts";
import type { Action } from "../../../crds/external-app.ts";
import type { Card } from "../../cards/card.ts";
import type { Draft } from "../../cards/draft.ts";
import type { Value } from "../../cards/values.ts";
import type { Header } from "../../http/headers.ts";
import type { RequestHead } from "../../http/request.ts";
import type { DetailOf } from "../../refusals/codes.ts";
import type { Condition } from "../cel/condition.ts";
import type { Document } from "../cel/document.ts";
import type { Variables } from "../cel/evaluate.ts";
import type { GatedPolicy } from "../match/policy-set.ts";
import type { Params } from "../match/route.ts";
import type { RouteIndex } from "../match/route-index.ts";
import type { ActionVerdict, ClassifiedAction, Unclear, weigh } from "../rules/weigh.ts";

export interface Protocol {
  /** Undefined if it finds nothing beyond what it notes on the readings. `before` is what earlier protocols found. */
  classify(request: Classifying, before: Match[]): Classification | Unjudged | undefined;
  /** Adds its part of an approval's card, and returns the values of the body that are still to be shown. */
  show?(draft: Draft, verdict: Carded, values: Value[]): Value[] | Promise<Value[]>;
}

export interface Classifying {
  request: RequestHead;
  /** The decompressed body, once it has been read. */
  body?: Buffer;
  /** What was parsed from the start of the body, where only that has been read. */
  start?: Parsed;
  /** The keys of what this sandbox is known to have created. */
  created?: ReadonlySet<string>;
  routes: RouteIndex;
  /** The answer to a read. Undefined if it has yet to be made, and the request is then judged again. */
  reads: { lookUp(read: Read): Found | undefined };
  /** Whether every path stays inside the target's URLs. */
  contained: boolean;
  /** Each path that an origin might take the request for, with each method. */
  paths: { path: string; parts: string[]; readings: Reading[] }[];
}

/** One path and method. Each protocol notes here what those after it need to know. */
export interface Reading {
  method: string;
  /** The routes that its path and method match. */
  matches: Match[];
  /** The exact ones. It is also `unspecified`, unless one of them is certain or a protocol has claimed it. */
  exact: Match[];
  claimed?: boolean;
  /** Whether a route names this very path. */
  routed?: boolean;
}

export interface Classification {
  matches: Match[];
  /** Denies the request, whatever the rules say. */
  closedReason?:
    | { reason: DetailOf<"policy_denied">; why: string; malformed?: false }
    | { reason: DetailOf<"bad_request">; why: string; malformed: true };
  /** The same, where it depends on what the enforced rules would make of other requests. */
  closedUnder?(
    policies: GatedPolicy[],
    own: Match[],
    actionOf: (match: Match) => ClassifiedAction,
  ): Classification["closedReason"];
  /** Where rules apply otherwise than to a catalog's actions. */
  weigh?: typeof weigh;
  keep?(policy: Policy): Parsed;
  /** Where it counts otherwise in a history than as the actions of its matches. */
  countsAs?(ids: string[]): string[];
}

export type Unjudged =
  | { kind: "malformed"; reason: DetailOf<"bad_request">; why: string }
  /** Read the body, or just one part at its start, and ask again. */
  | { kind: "needs_body"; part?: keyof Parsed }
  | { kind: "needs_lookup"; reads: Read[] };

/** A request that the gate makes itself, to the origin of the one that it judges. */
export interface Read {
  name: string;
  method: string;
  target: string;
  headers: Header[];
  body?: string;
  /** Each value with its places in a JSON answer. Or a pattern for the answer's start, whose named groups they are. */
  values: Record<string, string> | string;
  /** Whether an earlier answer will not do. */
  fresh?: boolean;
  /** Set if a floor or a shared app asks for it. Any other is a tenant's. */
  platform?: boolean;
}

/** A read's values, or why there are none. */
export type Found = Record<string, string> | string;

/** Sets a string in a JSON body. With `splice`, it replaces a part of the string that is there. */
export interface Edit {
  keys: string[];
  value: string;
  splice?: { of: string; start: number; end: number };
}

/** What lookups add to a verdict. */
export interface LookedUp extends Pick<Card, "sections" | "notes"> {
  /** Values that must be the same after a yes. */
  unchanged: { read: Read; name: string; value: string }[];
  /** The body with what they pin, which goes out in the place of the one that came. */
  pinned?: Buffer;
  /** Equal for two verdicts on one request if a yes to the first holds for the second. */
  digest: string;
}

/** One thing that a request might do. Without an action, it is `unspecified`. */
export interface Match {
  action?: Action;
  method: string;
  params: Params;
  /** The path of its route, as that is written. */
  route?: string;
  member?: Member;
  unclear?: Unclear;
  /** The route's own condition. The match counts unless that is false. */
  when?: Condition;
  /** The request has this effect beside its own action, which it must still have. */
  sideEffect?: boolean;
  /** An `unspecified` does not count if the condition of one of these holds. */
  unless?: Match[];
}

/** One of several things in a body, such as a GraphQL field, a ref or a tool call. */
export interface Member {
  /** Equal, as JSON, where several readings find the same member. */
  identity: unknown;
  /** What a rate limit counts. */
  unit?: string;
  /** What a refusal calls it. */
  name?: string;
  /** Tells it from other members that are `unspecified`. */
  field?: string;
  /** What a card then calls it. */
  description?: string;
  /** Conditions see these in the place of the body. */
  args?(): Document;
  /** How to set one of them. Undefined if that cannot be done. */
  edit?(keys: string[], value: string): Edit | undefined;
  /** What it acts on, unless its action says. Null if that is unclear. */
  resource?(): string | null | undefined;
  variables?: Pick<Variables, "git" | "risk">;
  detail?(): Partial<Detail>;
}

/** What a verdict keeps of a body. A protocol declares its own fields, and a worker must be able to send them. */
export interface Parsed {
  /** Set if the body is strict JSON whose outermost members are all among these, which are in lower-case letters. */
  members?: string[];
  /** What an approval shows and covers in the place of the body, which is then never read whole. */
  summary?: Buffer;
}

/** What an approver needs to know of a match, as plain JSON. A protocol declares its own fields. */
export interface Detail {
  action: string;
  policy: Policy;
  /** The path's parameters. */
  params: Record<string, string>;
  /** For an ASK, the params that name its resource, also those that a lookup found. */
  about?: Record<string, string>;
  /** For an ASK, the labels of the rules that ask. Absent if it may be owed to what the gate could not evaluate. */
  askedBy?: string[];
  /** Why the gate cannot tell what the request does. */
  unclear?: string;
}

/** What a card needs of a verdict. */
export interface Carded extends Parsed {
  target: { actions: Action[]; placeholder?: string };
  /** The floors that ask, as a message names them. */
  floors?: string[];
  actions: Omit<ActionVerdict, "rules">[];
  methods: string[];
  details?: Detail[];
  lookedUp?: Pick<LookedUp, "sections" | "notes">;
}

/**
 * Members, times the readings of the path and the method.
 * @limit requests :: Fields or refs, times readings of the path :: {MAX_MATCHES} :: 400
 */
export const MAX_MATCHES = 20_000;

export const AMBIGUOUS_PATH: Unjudged = {
  kind: "malformed",
  reason: "ambiguous_path",
  why: "its path has too many possible meanings",
};

export const isCertain = (exact: Match[]): boolean => exact.some(({ when }) => !when);

/** The match that stands for no action, unless one of the exact matches is certain. */
export function unlessMatched(fallback: Match, exact: Match[]): Match[] {
  return isCertain(exact) ? [] : [{ ...fallback, unless: exact }];
}
