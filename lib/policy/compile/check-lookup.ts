// A lookup that could never run, or never find its values, would quietly leave cards bare and requests unpinned.
import { parse } from "graphql";
import type { Action, Lookup, Match } from "../../../crds/external-app.ts";
import { isFieldValue, TOKEN } from "../../http/headers.ts";
import { paramsOf, variablesIn } from "../lookups/look-up.ts";
import { globMatches } from "../model/glob.ts";
import { suggestion } from "../model/nearest.ts";
import { fieldsOf } from "../model/template.ts";

const METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"];

export const namesOf = ({ id }: Action, { graphql, git, methods = METHODS, path }: Match): string[] => [
  id,
  ...(graphql ? [`${graphql.operation} ${graphql.field}`] : git ? [] : methods.map((method) => `${method} ${path}`)),
];

const fits = (patterns: string[], action: Action, match: Match): boolean =>
  namesOf(action, match).some((name) => patterns.some((pattern) => globMatches(pattern, name)));

const inPath = ({ path }: Match): string[] => [...path.matchAll(/\{([\w-]+)/g)].map(([, name = ""]) => name);

/** Those that some request of an action can have. */
export const knownParams = (action: Action, lookups: Lookup[]): string[] => [
  ...action.match.flatMap(inPath),
  ...lookups.filter((lookup) => action.match.some((match) => fits(lookup.for, action, match))).flatMap(paramsOf),
];

export function hasParam(actions: Action[], lookups: Lookup[], name: string): boolean {
  const giving = lookups.filter((lookup) => paramsOf(lookup).includes(name));
  return actions.some((action) => knownParams(action, giving).includes(name));
}

function unknownIn(wanted: string[], known: string[]): string | undefined {
  const unknown = wanted.find((name) => !known.includes(name));
  return unknown && `there is no param {${unknown}} here${suggestion(unknown, [...new Set(known)])}`;
}

export const checkResource = (action: Action, lookups: Lookup[]): string | undefined =>
  action.resource && unknownIn(action.resource.flatMap(fieldsOf), knownParams(action, lookups));

function checkQuery(graphql: string): string | undefined {
  try {
    const writes = parse(graphql).definitions.some((any) => "operation" in any && any.operation !== "query");
    return writes ? "a lookup only reads; write a query" : undefined;
  } catch (error) {
    return `this is not GraphQL: ${(error as Error).message}`;
  }
}

function checkPlaces(places: string[], roots: string[]): string | undefined {
  const stray = places.find((place) => !new RegExp(`^(${roots.join("|")})(\\.[^.]+)+$`).test(place));
  return stray === undefined
    ? undefined
    : `"${stray}" is not ${roots.join(" or ")} and then keys with dots, such as body.id`;
}

export function checkLookup(lookup: Lookup, actions: Action[]): { field: keyof Lookup; message: string } | undefined {
  const { from = {}, path, graphql, headers = {}, read, card = [], pin = {}, unchanged = [] } = lookup;
  const routes = actions.flatMap((action) => action.match.map((match) => [action, match] as const));
  const idle = lookup.for.find((pattern) => !routes.some((route) => fits([pattern], ...route)));
  const given = [
    ...routes.flatMap((route) => (fits(lookup.for, ...route) ? inPath(route[1]) : [])),
    ...paramsOf({ from }),
  ];
  const needsRead = read ? undefined : "it needs read, which says what to take from the answer";
  const faults: Partial<Record<keyof Lookup, string | false>> = {
    for:
      idle &&
      `no action, route or field is "${idle}"${suggestion(
        idle,
        routes.flatMap((route) => namesOf(...route)),
      )}`,
    from: checkPlaces(
      Object.values(from).flatMap((places) => places.split(" ")),
      ["query", "body", "args"],
    ),
    path:
      path !== undefined &&
      (/^(\/[!-~]*|\.\.)$/.test(path)
        ? (needsRead ?? unknownIn(fieldsOf(path), given))
        : "a path is .. or starts with /, and holds no host or space"),
    graphql: graphql !== undefined && (needsRead ?? checkQuery(graphql) ?? unknownIn(variablesIn(graphql), given)),
    headers:
      Object.entries(headers).some(
        ([name, value]) => !TOKEN.test(name) || /^(host|content-|transfer-)/i.test(name) || !isFieldValue(value),
      ) && "a header is malformed, or is one that the gate sets",
    card: unknownIn(
      card.flatMap(({ value }) => fieldsOf(value)),
      [...given, ...paramsOf(lookup)],
    ),
    pin: checkPlaces(Object.keys(pin), ["body", "args"]) ?? unknownIn(Object.values(pin), Object.keys(read ?? {})),
    unchanged: unknownIn(unchanged, Object.keys(read ?? {})),
  };
  const [field, message] = Object.entries(faults).find(([, fault]) => fault) ?? [];
  return message ? { field: field as keyof Lookup, message } : undefined;
}
