// Runs one lookup for one match: takes its params from the request, and asks for its read.
import { posix } from "node:path";
import type { Lookup } from "../../../crds/external-app.ts";
import type { Header } from "../../http/headers.ts";
import { memoize } from "../../memoize.ts";
import { spend } from "../../step-budget.ts";
import { isAmbiguous } from "../cel/document.ts";
import type { Variables } from "../cel/evaluate.ts";
import { globMatches } from "../model/glob.ts";
import { fieldsOf, fill } from "../model/template.ts";
import type { Match, Read } from "../protocols/protocol.ts";
import { MAX_READS, type Reads } from "./reads.ts";

type Values = Record<string, string>;

/** One thing that a request is about. */
export interface Finding {
  lookup: Lookup;
  values: Values;
  read?: Read;
  /** Why some of its values are missing. */
  failure?: string;
  /** Set if the request itself is unclear about what it is. */
  unnamed?: boolean;
}

/** Where the request was sent. */
export interface Site {
  path: string;
  /** What that has in front of the catalog's routes. */
  mount: string;
  lowerCase?: string[];
}

const MAX_NAME = 1024;

export function lookupsFor(lookups: Lookup[], { action, method, route, member }: Match): Lookup[] {
  const names = [action?.id, route && `${method} ${route}`, member?.field].filter((name) => name !== undefined);
  return lookups.filter((lookup) => {
    spend(lookup.for.length * names.length);
    return lookup.for.some((pattern) => names.some((name) => globMatches(pattern, name)));
  });
}

export const paramsOf = ({ from = {}, read = {} }: Pick<Lookup, "from" | "read">): string[] =>
  Object.keys({ ...from, ...read }).flatMap((names) => names.split("/"));

/** A list stands for each of its items. */
function below(values: unknown[], key: string): unknown[] {
  const found: unknown[] = [];
  for (const value of values) {
    const member: unknown = value instanceof Map ? (value.get(key) ?? []) : [];
    for (const item of Array.isArray(member) ? member : [member]) found.push(item);
  }
  return found;
}

/** Each param of `from`, with its names, and the places that may hold it. */
const sourcesOf = memoize(({ from = {} }: Lookup) =>
  Object.entries(from).map(([param, places]) => ({
    param,
    names: param.split("/"),
    places: places.split(/\s+/).map((place) => {
      const [name = "", ...keys] = place.split(".");
      return { name, keys };
    }),
  })),
);

/** Every value at these places, or why the gate cannot tell. */
function valuesAt(places: { name: string; keys: string[] }[], document: Variables["document"]): string[] | string {
  const values = new Set<string>();
  for (const { name, keys } of places) {
    const source = document(name as "query" | "body" | "args");
    if (typeof source === "string") return source;
    if (!source) continue;
    if (source.doubtful || source.value === undefined) return `the gate cannot read the request's ${name}`;
    if (keys.some((key) => isAmbiguous(source, key)))
      return `the field "${keys.join(".")}" is repeated, or spelt another way`;
    for (const value of keys.reduce(below, [source.value])) {
      const plain = typeof value === "string" ? value.length <= MAX_NAME : Number.isSafeInteger(value);
      if (!plain) return `the field "${keys.join(".")}" is no name or id`;
      if (value !== "") values.add(String(value));
    }
  }
  return [...values];
}

/** A request can name several things, such as a channel in its query and another in its body. */
function namedBy(lookup: Lookup, document: Variables["document"]): Values[] | string {
  let named: Values[] = [{}];
  for (const { param, names, places } of sourcesOf(lookup)) {
    const values = valuesAt(places, document);
    if (typeof values === "string") return values;
    if (named.length * values.length > MAX_READS) return `the request names more than ${MAX_READS}`;
    const split = values.map((value) => (names.length > 1 ? value.split("/") : [value]));
    if (split.some((parts) => parts.length !== names.length)) return `the request does not name it as ${param}`;
    const before = named;
    named = [];
    for (const known of before)
      for (const parts of split) {
        const more = { ...known };
        for (const [at, name] of names.entries()) more[name] = parts[at] ?? "";
        named.push(more);
      }
  }
  return named;
}

const inCase = (values: Values, lowerCase?: string[]): [string, string][] =>
  Object.entries(values).map(([name, value]) => [name, lowerCase?.includes(name) ? value.toLowerCase() : value]);

/** Those that take all that they find from the request. */
export const withoutReads = memoize((lookups: Lookup[]): Lookup[] => lookups.filter(({ read }) => !read));

/** What a request itself says of the first thing that a lookup is about. */
export function namedParams(
  lookup: Lookup,
  document: Variables["document"],
  lowerCase?: string[],
): [string, string][] | undefined {
  const named = namedBy(lookup, document);
  return typeof named === "string" ? undefined : named[0] && inCase(named[0], lowerCase);
}

export const variablesIn = (graphql: string): string[] =>
  [...graphql.matchAll(/\$(\w+)/g)].map(([, name = ""]) => name);

/** Undefined if a param is missing, and a reason if one would lead to another path. */
function readOf(lookup: Lookup, params: Values, site: Site): Read | string | undefined {
  const { name, path, graphql, read: values = {}, pin, unchanged } = lookup;
  const [inPath, variables] = [fieldsOf(path ?? ""), variablesIn(graphql ?? "")];
  if (![...inPath, ...variables].every((param) => Object.hasOwn(params, param))) return undefined;
  const [written = ""] = (path ?? "").split("?");
  if (fieldsOf(written).some((param) => /(^|[/\\])\.{0,2}([/\\;]|$)/.test(params[param] ?? "")))
    return "its name cannot be part of a path";
  if (path === ".." && /\\|%(2f|5c|25)/i.test(posix.basename(site.path)))
    return "the request's path can be read in more than one way";
  const encoded = inPath.map((param) => [param, encodeURIComponent(`${Buffer.from(params[param] ?? "")}`)]);
  const target = path?.startsWith("/")
    ? site.mount + fill(path, Object.fromEntries(encoded))
    : path
      ? posix.dirname(site.path)
      : site.path;
  const headers: Header[] = [["Accept", "application/json"], ...Object.entries(lookup.headers ?? {})];
  const read = { name, method: "GET", target, headers, values, fresh: Boolean(pin ?? unchanged) };
  if (!graphql) return read;
  const body = { query: graphql, variables: Object.fromEntries(variables.map((param) => [param, params[param]])) };
  return {
    ...read,
    method: "POST",
    headers: [...headers, ["Content-Type", "application/json"]],
    body: JSON.stringify(body),
  };
}

/** Finds nothing if the request lacks what the lookup goes by. */
export function lookUp(lookup: Lookup, { params, document }: Variables, site: Site, reads: Reads): Finding[] {
  const named = namedBy(lookup, document);
  if (typeof named === "string") return [{ lookup, values: {}, failure: named, unnamed: true }];
  const cased = (values: Values): Values => Object.fromEntries(inCase(values, site.lowerCase));
  return named.flatMap((own): Finding[] => {
    if (!lookup.read) return [{ lookup, values: cased(own) }];
    const read = readOf(lookup, { ...own, ...Object.fromEntries(params) }, site);
    if (typeof read !== "object") return read ? [{ lookup, values: cased(own), failure: read }] : [];
    const found = reads.lookUp(read) ?? "it has not been read";
    if (typeof found === "string") return [{ lookup, values: cased(own), failure: found }];
    const values = cased({
      ...own,
      ...Object.fromEntries(Object.entries(found).filter(([name]) => Object.hasOwn(lookup.read ?? {}, name))),
    });
    const bound = [...Object.values(lookup.pin ?? {}), ...(lookup.unchanged ?? [])];
    const lacking = bound.find((param) => !values[param]);
    return [{ lookup, values, read, failure: lacking && `the origin's answer has no ${lacking}` }];
  });
}
