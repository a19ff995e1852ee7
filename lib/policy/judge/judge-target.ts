import type { LookedUpMatch } from "../lookups/findings.ts";
import { Reads } from "../lookups/reads.ts";
import { ANY_METHOD, methodReadings, type OverrideSearch, overrideSearch } from "../match/method-override.ts";
import { pathReadings, segmentsOf } from "../match/path-readings.ts";
import type { GatedPolicy, Target } from "../match/policy-set.ts";
import { withoutSuffix } from "../match/route-index.ts";
import { STRICTNESS } from "../model/config.ts";
import { PROTOCOLS } from "../protocols/all.ts";
import type { Reading } from "../protocols/protocol.ts";
import { type Classification, isCertain, type Unjudged } from "../protocols/protocol.ts";
import { withOverLimit } from "../rules/over-limit.ts";
import { policiesFor, weigh } from "../rules/weigh.ts";
import { type Covered, pathsOf } from "./attribute.ts";
import { type Documents, documentsOf } from "./documents.ts";
import { matchActions } from "./match-actions.ts";
import { hidesAction } from "./remembered.ts";
import type { JudgeInput } from "./verdict.ts";

/** @limit requests :: Methods, with overrides :: {MAX_METHODS} :: 400 `method_overrides` */
const MAX_METHODS = 8;
const COMMON_METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"];

/** What one target makes of a request. */
export interface Opinion extends Pick<Classification, "closedReason" | "keep" | "countsAs"> {
  kind: "opinion";
  target: Target;
  methods: string[];
  matches: LookedUpMatch[];
  /** Those that select the sandbox, in either mode. */
  policies: GatedPolicy[];
  documents: Documents;
  /** Under the enforced policies. */
  weighed: ReturnType<typeof weigh>;
  weighUnder(policies: GatedPolicy[]): ReturnType<typeof weigh>;
  /** The search for `_method` in a body that has not been read, if another method would be stricter or remembered. */
  overrides(): OverrideSearch | undefined;
}

/** A path that is plain but for a second slash at its start has one meaning, if the API is known to ignore that. */
function readingsOf({ target, readings }: Covered, request: JudgeInput["request"]): string[] {
  if (!target.routes.matching.doubleSlash || !request.target.startsWith("//")) return readings;
  const [path = "", ...overrides] = pathsOf(request);
  const plain = pathReadings([path.slice(1), ...overrides]);
  return plain?.length === 1 && readings.includes(path.slice(1)) ? plain : readings;
}

function classify(
  covered: Covered,
  { request, body, start, created, toolChanges }: JudgeInput,
  methods: string[],
  reads: Reads,
): Classification | Unjudged {
  const { target, contained } = covered;
  const { routes } = target;
  const all = methods.includes(ANY_METHOD)
    ? [...new Set([...methods, ...COMMON_METHODS, ...routes.methods])].filter((method) => method !== ANY_METHOD)
    : methods;
  const paths = readingsOf(covered, request).map((path) => ({
    path,
    parts: segmentsOf(withoutSuffix(path, routes.matching)),
    readings: all.map((method): Reading => ({ method, matches: [], exact: [] })),
  }));
  const classifying = { request, body, start, created, toolChanges, routes, reads, contained, paths };
  let found: Classification | undefined;
  for (const protocol of PROTOCOLS[target.kind]) {
    const own = protocol.classify(classifying, found?.matches ?? []);
    if (own && "kind" in own) return own;
    if (own) found = found ? { ...found, ...own, matches: [...found.matches, ...own.matches] } : own;
  }
  // The order is part of an approval's fingerprint, which is stored.
  found ??= { matches: [] };
  for (const { readings } of paths)
    for (const { method, matches, exact, claimed } of readings) {
      for (const match of matches) found.matches.push(match);
      if (!claimed && !isCertain(exact)) found.matches.push({ method, params: new Map(), unless: exact });
    }
  return found;
}

/** Until the host has answered, a push counts as forced, and only such a rule could deny it for that. */
export const readsForce = ({ rules }: GatedPolicy): boolean =>
  rules.some(({ condition }) => condition?.git.includes("force"));

/** `skipsAsk` says for which actions a default of ASK does not hold. */
export function judgeTarget(
  covered: Covered,
  input: JudgeInput,
  reads: Reads,
  skipsAsk: (action: string) => boolean,
): Opinion | Unjudged {
  const { target } = covered;
  const { request, subject, body } = input;
  const isApp = target.kind !== "MCPServer";
  const search = isApp && request.hasBody ? overrideSearch(request.method, request.headers) : undefined;
  const inBody = body && search?.(body.toString("latin1"));
  const methods = inBody ? [...new Set([...methodReadings(request), ...inBody])] : methodReadings(request);
  if (methods.length > MAX_METHODS)
    return { kind: "malformed", reason: "method_overrides", why: "it names too many methods" };
  const found = classify(covered, input, methods, reads);
  if ("kind" in found) return found;

  const documents = documentsOf(request, body);
  const { actionOf, counted, lookedUp } = matchActions(covered, input, documents, skipsAsk);
  const policies = policiesFor(target, subject);
  const written = policies.filter(({ audit }) => !audit);
  const enforced = input.over ? withOverLimit(written, Object.keys(input.over)) : written;
  const { keep, weigh: weighAll = weigh } = found;
  let classified = counted(found.matches);
  const weighUnder: Opinion["weighUnder"] = (some) => weighAll(some, classified);
  let weighed = weighUnder(enforced);
  if (documents.missed) return { kind: "needs_body" };
  // A param that is lacking counts against a request, so a lookup cannot change an ALWAYS or a certain DENY.
  const { each } = weighed;
  const denied = each.some(({ policy, unevaluated }) => policy === "DENY" && !(unevaluated && documents.lacked));
  if (isApp && weighed.policy !== "ALWAYS" && !denied) {
    classified = classified.flatMap((any, at) => (each[at]?.policy === "ALWAYS" ? any : lookedUp(any.match, reads)));
    weighed = weighUnder(enforced);
    if (documents.missed) return { kind: "needs_body" };
  }
  const missing = denied && !enforced.some(readsForce) ? [] : reads.missing();
  if (missing.length > 0) return { kind: "needs_lookup", reads: missing };

  function overrides(): OverrideSearch | undefined {
    if (!search) return undefined;
    const overridden = classify(covered, input, [ANY_METHOD], new Reads(input));
    if ("kind" in overridden) return search;
    const { policy } = weigh(enforced, counted(overridden.matches));
    const hides = subject.history && hidesAction(subject.history, target, matches, overridden.matches);
    return hides || STRICTNESS[policy] > STRICTNESS[weighed.policy] ? search : undefined;
  }
  const matches = classified.map(({ match }) => match);
  const closedReason =
    found.closedReason ?? (weighed.policy === "DENY" ? undefined : found.closedUnder?.(enforced, matches, actionOf));
  return {
    kind: "opinion",
    target,
    methods,
    matches,
    policies,
    documents,
    weighed,
    weighUnder,
    overrides,
    closedReason,
    keep,
    countsAs: found.countsAs,
  };
}
