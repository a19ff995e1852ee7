// Sets of requests, to tell which actions of a wider target a request of a narrower one can be.
import type { Match } from "../../../crds/external-app.ts";
import { spend } from "../../step-budget.ts";
import { parseRoute } from "../match/route.ts";
import { fieldKey } from "../match/route-index.ts";
import type { UrlPattern } from "../model/config.ts";

/** One segment of a path: `prefix` itself, or if `wild`, any text between that and `suffix`. */
interface Part {
  prefix: string;
  suffix: string;
  wild: boolean;
}

export interface Region {
  parts: Part[];
  /** Whether further segments may follow. */
  open: boolean;
  methods?: string[];
  /** Set where the body says what a request does: a protocol, and a GraphQL field or the like. */
  member?: [protocol: string, name: string];
}

const ROUTE_STEPS = 20;
const ANY: Part = { prefix: "", suffix: "", wild: true };

const literals = (path: string): Part[] =>
  path
    .split("/")
    .slice(1)
    .map((prefix) => ({ prefix: prefix.toLowerCase(), suffix: "", wild: false }));

export function regionOfUrl({ path, prefix }: UrlPattern): Region {
  const parts = literals(path);
  return { parts: parts.map((part) => ({ ...part, wild: prefix && part === parts.at(-1) })), open: prefix };
}

function memberOf({ graphql, git, websocket }: Match): Region["member"] {
  if (graphql) return ["graphql", fieldKey(graphql)];
  return git ? ["git", git] : websocket && ["websocket", ""];
}

const GIT_REQUESTS = { fetch: ["GET /info/refs", "POST /git-upload-pack"], push: ["POST /git-receive-pack"] };

/** The requests that a fetch or a push makes below a repository, whose name may end in .git. */
function gitEnds(repository: Part[], service: keyof typeof GIT_REQUESTS): Region[] {
  const last = repository.at(-1) ?? ANY;
  const dotted = repository.with(
    -1,
    last.wild ? { ...last, suffix: `${last.suffix}.git` } : { ...last, prefix: `${last.prefix}.git` },
  );
  return GIT_REQUESTS[service].flatMap((line) => {
    const [method = "", tail = ""] = line.split(" ");
    return [repository, dotted].map((parts) => ({
      parts: [...parts, ...literals(tail)],
      open: false,
      methods: [method],
    }));
  });
}

/** The requests under a URL that a route matches. */
export function regionsOf(match: Match, url: UrlPattern): Region[] {
  spend(ROUTE_STEPS);
  const route = parseRoute(match.path);
  if (typeof route === "string" || (match.host && match.host.toLowerCase() !== url.host)) return [];
  if (url.git && !match.git) return [];
  const own = route.segments.map(({ prefix, suffix, parameter }) => ({
    prefix: prefix.toLowerCase(),
    suffix: suffix.toLowerCase(),
    wild: parameter !== undefined,
  }));
  const member = memberOf(match);
  let ends: Region[] = [{ parts: route.rest ? [...own, ANY] : own, open: Boolean(route.rest), methods: match.methods }];
  if (match.git && !route.rest) ends = gitEnds(own, match.git);
  return ["", ...(url.mounts ?? [])].flatMap((mount) =>
    ends.flatMap((end) => meet({ ...end, parts: [...literals(mount), ...end.parts], member }, regionOfUrl(url)) ?? []),
  );
}

function holdsPart(outer: Part, inner: Part): boolean {
  if (!outer.wild) return !inner.wild && inner.prefix === outer.prefix;
  return inner.prefix.startsWith(outer.prefix) && (inner.wild ? inner.suffix : inner.prefix).endsWith(outer.suffix);
}

function meetParts(one: Part, other: Part): Part | undefined {
  if (holdsPart(one, other)) return other;
  if (holdsPart(other, one)) return one;
  const prefix = [one, other].find((any) => [one, other].every((rival) => any.prefix.startsWith(rival.prefix)))?.prefix;
  const suffix = [one, other].find((any) => [one, other].every((rival) => any.suffix.endsWith(rival.suffix)))?.suffix;
  return one.wild && other.wild && prefix !== undefined && suffix !== undefined
    ? { prefix, suffix, wild: true }
    : undefined;
}

/** The requests that are in both, if there can be any. */
export function meet(one: Region, other: Region): Region | undefined {
  spend(1);
  const [short, long] = one.parts.length < other.parts.length ? [one, other] : [other, one];
  if (short.parts.length < long.parts.length && !short.open) return undefined;
  if (one.member && one.member[0] === other.member?.[0] && one.member[1] !== other.member[1]) return undefined;
  const methods = one.methods?.filter((method) => other.methods?.includes(method) ?? true) ?? other.methods;
  if (methods?.length === 0) return undefined;
  const parts: Part[] = [];
  for (const [index, part] of long.parts.entries()) {
    const both = meetParts(part, short.parts[index] ?? ANY);
    if (!both) return undefined;
    parts.push(both);
  }
  return { parts, open: one.open && other.open, methods, member: one.member ?? other.member };
}

/** Whether every request of `inner` is in `outer`. */
export function holds(outer: Region, inner: Region): boolean {
  spend(1);
  const length = outer.parts.length;
  return (
    (outer.open ? inner.parts.length >= length : inner.parts.length === length && !inner.open) &&
    (!outer.member || outer.member.join() === inner.member?.join()) &&
    (!outer.methods || (inner.methods?.every((method) => outer.methods?.includes(method)) ?? false)) &&
    outer.parts.every((part, index) => holdsPart(part, inner.parts[index] ?? ANY))
  );
}

/** Gives a function that finds the items whose paths can meet a region's. Regions that begin alike share the search. */
export function searchOf<T extends { region: Region }>(items: T[]): (region: Region) => T[] {
  const found = new Map<string, T[]>();
  return ({ parts }) => {
    let [key, left] = ["", items];
    for (const [index, part] of parts.entries()) {
      key += `/${part.prefix}${part.wild ? "/*/" : "/=/"}${part.suffix}`;
      if (!found.has(key)) {
        spend(left.length);
        const fits = ({ region }: T): unknown =>
          region.parts[index] ? meetParts(part, region.parts[index]) : region.open;
        found.set(key, left.filter(fits));
      }
      left = found.get(key) ?? [];
    }
    return left;
  };
}
