// The short notation in which a catalog writes its matches and cards.
import type { Catalog } from "../../../crds/catalog.ts";
import type { CardField, Lookup, Match } from "../../../crds/external-app.ts";
import type { TokenUsage } from "../../../crds/usage.ts";

const CLOSERS: Record<string, string> = { "(": ")", "[": "]" };

/** Every text that a pattern stands for: (a|b) is a choice, and [a|b] a choice that may be left out. */
export function spellOut(pattern: string): string[] {
  const tokens = pattern.match(/[()[\]|]|[^()[\]|]+/g) ?? [];
  const readUntil = (closer: string | undefined): string[] => {
    const choices = closer === "]" ? [""] : [];
    let texts = [""];
    for (let token = tokens.shift(); token !== closer; token = tokens.shift()) {
      if (token === undefined || ")]".includes(token) || (token === "|" && !closer)) {
        throw new Error(`${pattern} has a stray bracket or |`);
      }
      if (token === "|") choices.push(...texts);
      const endings = token.length === 1 && CLOSERS[token] ? readUntil(CLOSERS[token]) : [token];
      texts = token === "|" ? [""] : texts.flatMap((text) => endings.map((ending) => text + ending));
    }
    return [...choices, ...texts];
  };
  return [...new Set(readUntil(undefined))];
}

function substitute(text: string, define: Record<string, string>): string {
  return text.replace(/\$(\w+)/g, (_, name: string) => {
    const value = define[name];
    if (value === undefined) throw new Error(`$${name} is not under define`);
    return substitute(value, define);
  });
}

function matchOf(verb: string, subject: string, catalog: Catalog): Match {
  if (verb === "query" || verb === "mutation" || verb === "subscription" || verb === "nested" || verb === "aliased") {
    if (!catalog.graphql) throw new Error("graphql must name the endpoint's path");
    return { path: catalog.graphql, graphql: { operation: verb, field: subject } };
  }
  if (verb === "fetch" || verb === "push") return { path: subject, git: verb };
  if (verb === "message") return { path: subject, websocket: catalog.websocket ?? {} };
  if (verb === "batch") return { path: subject, methods: ["POST"], batch: true };
  if (!/^((GET|POST|PUT|PATCH|DELETE)(,|$))+$/.test(verb)) {
    throw new Error(
      "a match starts with methods, query, mutation, subscription, nested, aliased, fetch, push, batch or message",
    );
  }
  const aliases: Catalog["methodAliases"] = { GET: ["HEAD"], ...catalog.methodAliases };
  const methods = new Set(verb.split(",").flatMap((method) => [method, ...(aliases[method] ?? [])]));
  return { path: subject, methods: [...methods] };
}

/** The condition that a request has one of the fields. Many APIs take a body's field from the query as well. */
function presence(fields: string, { graphql }: Match): string {
  const places = graphql ? ["args"] : ["query", "body"];
  return places.flatMap((place) => fields.split(" ").map((field) => `has(${place}.${field})`)).join(" || ");
}

/** Reads one line of an action's match. It throws on a faulty one, which `npm run generate` has ruled out. */
export function expandMatch(line: string, catalog: Catalog): Match[] {
  const [, pattern = "", word, rest = ""] =
    /^(.*?)(?: (when|with) (.*))?$/.exec(substitute(line, catalog.define ?? {})) ?? [];
  const [verb = "", ...written] = pattern.replace(/^also /, "").split(/\s+/);
  if (written.length === 0) throw new Error("a match names at least one path or field");
  return written.flatMap(spellOut).map((subject) => {
    const [, host, path = subject] = /^https:\/\/([^/]+)(\/.*)$/.exec(subject) ?? [];
    const match = matchOf(verb, path, catalog);
    if (host) match.host = host;
    if (pattern.startsWith("also ")) match.sideEffect = true;
    return word ? { ...match, when: word === "when" ? rest : presence(rest, match) } : match;
  });
}

export function expandCard(card: Record<string, string>): CardField[] {
  return Object.entries(card).flatMap(([label, text]) => {
    const places = text.replace(/ as email$/, "");
    return places.split(" ").map((from) => (places === text ? { label, from } : { label, from, as: "email" as const }));
  });
}

export function expandLookups({ lookups = {}, define = {} }: Catalog): Lookup[] {
  return Object.entries(lookups).map(([name, { card = {}, ...lookup }]) => ({
    ...lookup,
    name,
    for: lookup.for.flatMap((pattern) => spellOut(substitute(pattern, define))),
    card: Object.entries(card).map(([label, value]) => ({ label, value })),
  }));
}

export function expandUsage({ usage = [], define = {} }: Catalog): TokenUsage[] {
  return usage.map((entry) => ({ ...entry, for: entry.for.flatMap((any) => spellOut(substitute(any, define))) }));
}
