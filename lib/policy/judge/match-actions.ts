// Turns one target's matches into actions to weigh, before and after their lookups.
import { splitTarget } from "../../http/request.ts";
import type { Condition } from "../cel/condition.ts";
import { evaluate, type Truth, type Variables } from "../cel/evaluate.ts";
import type { Failure } from "../cel/failure.ts";
import { isUnbound, type LookedUpMatch, withFindings } from "../lookups/findings.ts";
import { lookUp, lookupsFor, namedParams, paramsOf, withoutReads } from "../lookups/look-up.ts";
import type { Reads } from "../lookups/reads.ts";
import { impliedResource, namedResource } from "../lookups/resource.ts";
import { isFloor } from "../model/config.ts";
import type { Match } from "../protocols/protocol.ts";
import { type ActsOn, type ClassifiedAction, UNSPECIFIED } from "../rules/weigh.ts";
import type { Covered } from "./attribute.ts";
import { carriesFields, type Documents } from "./documents.ts";
import type { JudgeInput } from "./verdict.ts";

export type Counted = ClassifiedAction & { match: LookedUpMatch };

export interface MatchActions {
  actionOf(match: Match): ClassifiedAction;
  /** Leaves out those that the conditions of the routes rule out. */
  counted(matches: Match[]): Counted[];
  /** The same with its lookups done. */
  lookedUp(match: Match, reads: Reads): Counted[];
}

/** `skipsAsk` says for which actions a default of ASK does not hold. */
export function matchActions(
  { target, readings }: Covered,
  { request, subject }: JudgeInput,
  documents: Documents,
  skipsAsk: (action: string) => boolean,
): MatchActions {
  const { lookups = [] } = target;
  const hasFields = target.kind !== "MCPServer" && carriesFields(request);

  function lacks(match: LookedUpMatch, { params: named, roams }: Condition): Failure | undefined {
    const isWanted = (param: string): boolean => (roams || named.includes(param)) && !match.params.has(param);
    if (!match.findings) {
      if (!roams && !named.some(isWanted)) return undefined;
      if (!lookupsFor(lookups, match).flatMap(paramsOf).some(isWanted)) return undefined;
      documents.lacked = true;
      return { cause: "what the request is about has not been looked up" };
    }
    // Another finding may have the param, but this one could have had another value.
    const failed = match.findings.find(
      ({ lookup, values, failure }) =>
        failure &&
        paramsOf(lookup).some(
          (param) => (roams || named.includes(param)) && !(param in values) && !match.inPath?.has(param),
        ),
    );
    return failed && { cause: `the lookup "${failed.lookup.name}" failed: ${failed.failure}` };
  }

  function variablesOf(match: LookedUpMatch): Variables {
    const { method, params, member } = match;
    const args = member?.args;
    const own: Variables["document"] = args
      ? (name) => (name === "args" ? args() : name === "query" ? documents.get(name) : undefined)
      : documents.get;
    return {
      user: subject.user ?? "",
      history: subject.history,
      method,
      params,
      lacks: lookups.length > 0 ? (condition) => lacks(match, condition) : undefined,
      document: own,
      hasFields: hasFields && !args,
      git: member?.variables?.git,
      risk: member?.variables?.risk,
    };
  }

  /** A field that needs no lookup for its verdict may still name its resource in its arguments. */
  function resourceInArguments(match: Match): string | undefined {
    if (!match.member?.args || !match.action?.resource) return undefined;
    const { document } = variablesOf(match);
    for (const lookup of lookupsFor(withoutReads(lookups), match)) {
      const params = namedParams(lookup, document, target.routes.matching.lowerCase);
      const resource = params && namedResource({ ...match, params: new Map([...params, ...match.params]) });
      if (resource) return resource;
    }
    return undefined;
  }

  function actsOn(match: LookedUpMatch): ActsOn | undefined {
    const resource = namedResource(match) ?? (match.findings ? undefined : resourceInArguments(match));
    if (!match.findings) return resource === undefined ? undefined : { resource };
    const any = resource ?? impliedResource(match, splitTarget(request.target).path);
    return { resource, resources: any ? [any] : undefined, unbound: any === null || match.findings.some(isUnbound) };
  }

  function actionOf(match: LookedUpMatch, unevaluated?: Failure): Counted {
    const { action, member, unclear, sideEffect } = match;
    const { id = UNSPECIFIED, default: fallback = "ASK" } = action ?? {};
    return {
      id,
      description: (action ?? member)?.description,
      fallback: isFloor(target) ? undefined : fallback === "ASK" && (sideEffect || skipsAsk(id)) ? "ALWAYS" : fallback,
      variables: variablesOf(match),
      field: action ? member?.variables?.risk : member?.field,
      unclear,
      sideEffect,
      unit: member?.unit,
      actsOn: actsOn(match),
      match,
      unevaluated,
    };
  }

  const truthOf = (match: Match): Truth => (match.when ? evaluate(match.when, variablesOf(match)) : true);

  function counted(matches: LookedUpMatch[]): Counted[] {
    const all: Counted[] = [];
    for (const match of matches) {
      const truth = truthOf(match);
      const others = match.unless?.map(truthOf);
      if (truth === false || others?.includes(true)) continue;
      all.push(actionOf(match, truth === true ? others?.find((any) => typeof any === "object") : truth));
    }
    return all;
  }

  function lookedUp(match: Match, reads: Reads): Counted[] {
    const { path } = splitTarget(request.target);
    const routed = readings.find((reading) => path.endsWith(reading));
    const site = {
      path,
      mount: routed ? path.slice(0, -routed.length) : "",
      lowerCase: target.routes.matching.lowerCase,
    };
    const findings = lookupsFor(lookups, match).flatMap((lookup) => lookUp(lookup, variablesOf(match), site, reads));
    return counted(withFindings(match, findings));
  }

  return { actionOf: (match) => actionOf(match), counted, lookedUp };
}
