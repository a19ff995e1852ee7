// What is made of a request's findings: more params for its matches, a part of its card, and what a yes is bound to.
import type { Section } from "../../cards/card.ts";
import { sha256 } from "../../digest.ts";
import type { RequestHead } from "../../http/request.ts";
import { spend } from "../../step-budget.ts";
import type { LookedUp, Match, Unjudged } from "../protocols/protocol.ts";
import type { Finding } from "./look-up.ts";
import { type Pin, pinAll } from "./pin.ts";
import { filled } from "./resource.ts";

const STEPS_PER_FINDING = 10;

export interface LookedUpMatch extends Match {
  findings?: Finding[];
  /** Its params without them. */
  inPath?: Match["params"];
}

const agree = (one: Finding, other: Finding): boolean =>
  Object.entries(one.values).every(([name, value]) => (other.values[name] ?? value) === value);

/**
 * The match counts once for each thing that was found. Other lookups add to that, by a finding that agrees with it if
 * they have one. Two findings of one lookup are two things, and lend each other nothing. The path's params always stand.
 */
export function withFindings(match: Match, findings: Finding[]): LookedUpMatch[] {
  const lookups = [...new Set(findings.map(({ lookup }) => lookup))];
  const groups = lookups.map((lookup) => findings.filter((any) => any.lookup === lookup));
  const things = findings.map((own) => {
    const others = groups.filter((group) => !group.includes(own));
    const added = others.map((group) => (group.find((any) => agree(own, any)) ?? group[0])?.values);
    spend(STEPS_PER_FINDING * findings.length);
    return Object.entries<string>(Object.assign({}, ...added, own.values)).sort();
  });
  const distinct = new Map(things.map((values) => [JSON.stringify(values), values]));
  return (findings.length > 0 ? [...distinct.values()] : [[]]).map((values) => ({
    ...match,
    params: new Map([...values, ...match.params]),
    findings,
    inPath: match.params,
  }));
}

/** Whether a yes would cover something that the gate could not name or pin. */
export const isUnbound = ({ lookup, failure, unnamed }: Finding): boolean =>
  failure !== undefined && Boolean(unnamed ?? lookup.pin ?? lookup.unchanged);

function noteOn(finding: Finding): string[] {
  const { lookup, failure } = finding;
  const risk = isUnbound(finding) ? " A yes is for whatever the request then refers to." : "";
  return [
    ...(failure ? [`The gate could not look up the ${lookup.name.replaceAll("_", " ")}: ${failure}.${risk}`] : []),
    ...(lookup.caution ? [lookup.caution] : []),
  ];
}

function sectionOf({ lookup, values }: Finding, match: LookedUpMatch): Section {
  const params = new Map([...Object.entries(values), ...(match.inPath ?? [])]);
  const fields = (lookup.card ?? []).flatMap(({ label, value: template }) => {
    const value = filled(template, params);
    return value ? [{ label, value }] : [];
  });
  return { fields };
}

function pinsOf({ lookup: { pin = {}, from = {}, keepOwn }, values, failure }: Finding, { member }: Match): Pin[] {
  const sources = Object.values(from).flatMap((places) => places.split(" "));
  return Object.entries(failure ? {} : pin).map(([place, param]) => ({
    place,
    value: values[param] ?? "",
    own: sources.includes(place) ? "replace" : keepOwn ? "keep" : "refuse",
    member,
  }));
}

export function lookedUpOf(
  matches: LookedUpMatch[],
  request: RequestHead,
  body?: Buffer,
): LookedUp | Unjudged | undefined {
  const found = new Map<Finding, LookedUpMatch>();
  for (const match of matches)
    for (const finding of match.findings ?? []) if (!found.has(finding)) found.set(finding, match);
  if (found.size === 0) return undefined;
  const pins = [...found].flatMap(([finding, match]) => pinsOf(finding, match));
  if (pins.length > 0 && request.hasBody && !body) return { kind: "needs_body" };
  const pinned = pins.length > 0 ? pinAll(request, body, pins) : { kept: [] };
  if (typeof pinned === "string") return { kind: "malformed", reason: "cannot_pin", why: pinned };

  const sections = [...found].map(([finding, match]) => sectionOf(finding, match));
  const notes = [
    ...[...found.keys()].flatMap(noteOn),
    ...pinned.kept.map((place) => `The request's own ${place} is sent. It is not what the origin has now.`),
  ];
  const unchanged = [...found.keys()].flatMap(({ lookup, values, read, failure }) =>
    read && !failure ? (lookup.unchanged ?? []).map((name) => ({ read, name, value: values[name] ?? "" })) : [],
  );
  const bound = [pins.map(({ place, value }) => [place, value]), unchanged, [...found.keys()].some(isUnbound)];
  return {
    sections: [...new Map(sections.map((section) => [JSON.stringify(section), section])).values()],
    notes: [...new Set(notes)],
    unchanged,
    pinned: pinned.body,
    digest: sha256(JSON.stringify(bound)),
  };
}
