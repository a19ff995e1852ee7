// Has every protocol of a target classify a request, and weighs all that they find.
import type { Variables } from "../cel/condition.ts";
import { evaluate, type Truth } from "../cel/condition.ts";
import { ANY_METHOD, methodReadings, overrideSearch } from "../match/method-override.ts";
import { withoutSuffix } from "../match/route-index.ts";
import { STRICTNESS } from "../model/config.ts";
import { PROTOCOLS } from "../protocols/all.ts";
import type { Reading } from "../protocols/protocol.ts";
import { type Classification, type Detail, type Match, type Unjudged, unlessMatched } from "../protocols/protocol.ts";
import type { ActionVerdict, ClassifiedAction } from "../rules/weigh.ts";
import { policiesFor, UNSPECIFIED, weigh } from "../rules/weigh.ts";
import type { Owned } from "./attribute.ts";
import { carriesFields, documentsOf } from "./documents.ts";
import type { JudgeInput, Judgement, Verdict } from "./verdict.ts";

const MAX_METHODS = 8;
const COMMON_METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"];

function classify(owned: Owned, { request, body, start }: JudgeInput, methods: string[]): Classification | Unjudged {
  const { target, contained } = owned;
  const { routes } = target;
  const all = methods.includes(ANY_METHOD)
    ? [...new Set([...methods, ...COMMON_METHODS, ...routes.methods])].filter((method) => method !== ANY_METHOD)
    : methods;
  const paths = owned.readings.map((path) => ({
    path,
    parts: withoutSuffix(path, routes.matching).split("/").slice(1),
    readings: all.map((method): Reading => ({ method, matches: [], exact: [] })),
  }));
  const classifying = { request, body, start, routes, contained, paths };
  let found: Classification | undefined;
  for (const protocol of PROTOCOLS[target.kind]) {
    const own = protocol.classify(classifying, found?.matches ?? []);
    if (own && "kind" in own) return own;
    if (own) found = found ? { ...found, ...own, matches: [...found.matches, ...own.matches] } : own;
  }
  // The order is part of an approval's fingerprint, which is stored.
  found ??= { matches: [] };
  for (const { readings } of paths)
    for (const { method, matches, exact, claimed } of readings)
      found.matches.push(...matches, ...(claimed ? [] : unlessMatched({ method, params: new Map() }, exact)));
  return found;
}

function detailsOf(matches: Match[], each: ActionVerdict[]): Pick<Verdict, "details" | "denied"> {
  const details = new Map<string, Detail>();
  const denied = new Set<string>();
  for (const [index, { params, member, unclear }] of matches.entries()) {
    const { id: action = UNSPECIFIED, policy = "ASK" } = each[index] ?? {};
    const detail = { action, policy, params: Object.fromEntries(params), unclear: unclear?.why };
    const key = JSON.stringify([detail, member?.identity]);
    if (!details.has(key)) details.set(key, { ...detail, ...member?.detail?.() });
    if (policy === "DENY" && member?.name) denied.add(member.name);
  }
  return { details: [...details.values()], denied: [...denied] };
}

export function judgeTarget(owned: Owned, input: JudgeInput): Judgement {
  const { target, contained } = owned;
  const { request, subject, body, bare } = input;
  const isApp = target.kind === "ExternalApp";
  const search = isApp && request.hasBody ? overrideSearch(request.method, request.headers) : undefined;
  const inBody = body && search?.(body.toString("latin1"));
  const methods = inBody ? [...new Set([...methodReadings(request), ...inBody])] : methodReadings(request);
  if (methods.length > MAX_METHODS)
    return { kind: "malformed", reason: "method_overrides", why: "it names too many methods" };
  const found = classify(owned, input, methods);
  if ("kind" in found) return found;

  const document = documentsOf(request, body);
  const hasFields = isApp && carriesFields(request);
  const skipsAsk = isApp && bare && target.credential.state === "unconnected";
  const variablesOf = ({ method, params, member }: Match): Variables => {
    const args = member?.args;
    const own: Variables["document"] = args
      ? (name) => (name === "args" ? args() : name === "query" ? document(name) : undefined)
      : document;
    return {
      user: subject.user ?? "",
      method,
      params,
      document: own,
      hasFields: hasFields && !args,
      ...member?.variables,
    };
  };
  const truthOf = (match: Match): Truth => (match.when ? evaluate(match.when, variablesOf(match)) : true);
  const counts = (match: Match): boolean =>
    truthOf(match) !== false && !match.unless?.some((other) => truthOf(other) === true);
  const actionOf = (match: Match): ClassifiedAction => {
    const { action, member, unclear } = match;
    const fallback = action?.default ?? "ASK";
    return {
      id: action?.id ?? UNSPECIFIED,
      description: (action ?? member)?.description,
      fallback: skipsAsk && fallback === "ASK" ? "ALWAYS" : fallback,
      variables: variablesOf(match),
      field: action ? undefined : member?.field,
      unclear,
      unit: member?.unit,
    };
  };
  const policies = policiesFor(target, subject);
  const enforced = policies.filter(({ audit }) => !audit);
  const { keep, weigh: weighAll = weigh } = found;
  const matches = found.matches.filter(counts);
  const classified = matches.map(actionOf);

  let weighed = weighAll(enforced, classified);
  if (document.missed) return { kind: "needs_body" };
  if (enforced.length < policies.length) weighed = weighAll(policies, classified);
  const { actions, audit, rated, each } = weighed;
  const closedReason =
    found.closedReason ?? (weighed.policy === "DENY" ? undefined : found.closedUnder?.(enforced, matches, actionOf));
  const policy = closedReason ? "DENY" : weighed.policy;
  const verdict: Verdict = { kind: "verdict", target, contained, methods, policy, actions, audit, rated, closedReason };
  Object.assign(verdict, keep?.(policy), policy === "ALWAYS" ? undefined : detailsOf(matches, each));
  if (body || policy === "DENY") return verdict;

  const overridden = search && classify(owned, input, [ANY_METHOD]);
  const risky =
    overridden &&
    ("kind" in overridden ||
      STRICTNESS[weigh(enforced, overridden.matches.filter(counts).map(actionOf)).policy] > STRICTNESS[policy]);
  if (risky || document.missed) verdict.unread = { overrides: risky ? search : undefined };
  return verdict;
}
