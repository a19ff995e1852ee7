import { decodeBytes, segmentsOf, spellWritten } from "./path-readings.ts";

/** A segment is its literal pieces with a parameter between them: `{id}.json` has prefix "" and suffix ".json". */
interface Segment {
  prefix: string;
  parameter?: string;
  suffix: string;
}

export interface PathRoute {
  /** As it was written. */
  text: string;
  segments: Segment[];
  /** The name of a last {name...}. */
  rest?: string;
}

export type Params = Map<string, string>;

/** Returns what is wrong instead, if the path is no route. */
export function parseRoute(path: string): PathRoute | string {
  if (!path.startsWith("/")) return "a path starts with /, and holds no scheme or host";
  if (/[?#]/.test(path)) return "a path holds no query or fragment; test the query with a rule's when";
  if (path.includes("*")) return "a path has no *; write {name} for one segment or a last {name...} for several";
  if (/\/\/|\/\.\.?(\/|$)|\\/.test(path)) return "a path holds no //, backslash or dot segment";
  const parts = segmentsOf(spellWritten(path));
  const rest = /^\{([A-Za-z_][\w-]*)\.\.\.\}$/.exec(parts.at(-1) ?? "")?.[1];
  const segments: Segment[] = [];
  for (const part of rest ? parts.slice(0, -1) : parts) {
    if (/^:\w+$|^<.+>$/.test(part)) return `write the parameter ${part} as {${part.replace(/^:|[<>]/g, "")}}`;
    const [, prefix, parameter, suffix = ""] = /^([^{}]*)(?:\{([A-Za-z_][\w-]*)\}([^{}]*))?$/.exec(part) ?? [];
    if (prefix === undefined) return `the segment ${part} may hold one {name}, and only the last may be {name...}`;
    segments.push({ prefix, parameter, suffix });
  }
  const names = [...segments.map(({ parameter }) => parameter), rest].filter(Boolean);
  const repeated = names.find((name, index) => names.indexOf(name) !== index);
  return repeated ? `{${repeated}} appears twice; give each parameter its own name` : { text: path, segments, rest };
}

export const textOf = (bytes: string): string =>
  /[%\x80-\xff]/.test(bytes) ? Buffer.from(decodeBytes(bytes), "latin1").toString() : bytes;

const same = (text: string): string => text;
const lower = (text: string): string => text.toLowerCase();

export function matchRoute({ segments, rest }: PathRoute, parts: string[], fold = same): Params | undefined {
  if (rest ? parts.length <= segments.length : parts.length !== segments.length) return undefined;
  const params: Params = new Map();
  let index = 0;
  for (const { prefix, parameter, suffix } of segments) {
    const part = parts[index++] ?? "";
    const end = part.length - suffix.length;
    if (parameter === undefined ? end !== prefix.length : end <= prefix.length) return undefined;
    if (part === prefix) continue;
    if (prefix && fold(part.slice(0, prefix.length)) !== fold(prefix)) return undefined;
    if (suffix && fold(part.slice(end)) !== fold(suffix)) return undefined;
    if (parameter !== undefined) params.set(parameter, textOf(part.slice(prefix.length, end)));
  }
  if (!rest) return params;
  const tail = parts.slice(segments.length).join("/");
  return tail === "" ? undefined : params.set(rest, textOf(tail));
}

/** Matches as a lenient origin might, on the forms from `lenientForms`. */
export function matchLeniently(route: PathRoute, forms: string[][]): Params | undefined {
  for (const parts of forms) {
    const params = matchRoute(route, parts, lower);
    if (params) return params;
  }
  return undefined;
}

/**
 * A path with and without its last slash, without a format such as .json, and without spaces around a segment. A slash
 * is added only where it can matter, which is seldom unless a route there is `slashed`.
 */
export function lenientForms(parts: string[], slashed = true): string[][] {
  const trimmed = parts.some((part) => part !== part.trim()) ? parts.map((part) => part.trim()) : parts;
  const bare = trimmed.length > 1 && trimmed.at(-1) === "" ? trimmed.slice(0, -1) : trimmed;
  const last = bare.at(-1) ?? "";
  const forms = slashed || last === "" ? [bare, [...bare, ""]] : [bare];
  if (!last.includes(".")) return forms;
  const dots = [last.lastIndexOf("."), last.indexOf(".")].filter((dot) => dot > 0);
  return [...forms, ...dots.map((dot) => [...bare.slice(0, -1), last.slice(0, dot)])];
}
