// A rule's `when`, in CEL.
import { type ASTNode, Environment, type ParseResult } from "@marcbachmann/cel-js";
import { LRUCache } from "lru-cache";
import { RE2JS } from "re2js";
import { isMetered, within } from "../../step-budget.ts";
import { type Comparison, comparisonsIn, leniently, pathOf } from "./comparison.ts";
import { MACROS, meterAll } from "./condition-cost.ts";
import { type Document, hasAmbiguity, isAmbiguous, spellingsOf } from "./document.ts";

const DOCUMENTS = ["query", "body", "args"] as const;

/** What a condition can see. A document is undefined where the request has none that the gate can read. */
export interface Variables {
  user: string;
  method: string;
  params: Map<string, string>;
  git?: { ref?: string; delete?: boolean };
  document(name: (typeof DOCUMENTS)[number]): Document | undefined;
  /** Whether the body has fields that a framework might merge with the query's. */
  hasFields?: boolean;
}

/** Of a request that the gate cannot read, it knows only whose it is. */
export type Known = Variables | Pick<Variables, "user">;

export interface Condition {
  program: ParseResult;
  variables: Set<string>;
  /** The keys that it looks up by name. */
  keys: string[];
  /** The names that it looks up in `params`. */
  params: string[];
  /** Whether it can reach keys that it does not name. */
  roams: boolean;
  /** The names that it looks up in `git`. */
  git: string[];
  comparisons: Comparison[];
  /** The objects that it tests with `has`, each as a variable and the keys below it. */
  probed: string[][];
  /** The length of its patterns' programs. */
  patternSize: number;
}

/** "failed" is an error in evaluation. "ambiguous" means that the origin might read other values than the gate. */
export type Truth = boolean | "failed" | "ambiguous";

const MAX_DEPTH = 64;
/** A pattern's program has an instruction for each character that it can match, with its repeats written out. */
const MAX_PATTERN_SIZE = 4096;
/** For a condition that is evaluated apart from any request, as for a sandbox's list of what it may do. */
const LONE_STEPS = 2000;

const patterns = new LRUCache<string, RE2JS>({
  maxSize: 200_000,
  sizeCalculation: (pattern) => 50 + pattern.programSize(),
  memoMethod: (pattern) => RE2JS.compile(pattern),
});

const environment = new Environment({ homogeneousAggregateLiterals: false, limits: { maxDepth: MAX_DEPTH } })
  .registerVariable("user", "string")
  .registerVariable("method", "string")
  .registerVariable("params", "map<string, string>")
  .registerVariable("query", "map<string, string>")
  .registerVariable("body", "dyn")
  .registerVariable("args", "dyn")
  .registerVariable("git", "map<string, dyn>")
  .registerFunction("string.matchesRE2(string): bool", (text: string, pattern: string) =>
    patterns.memo(pattern).matcher(text).find(),
  );

// The library's own `matches` uses JavaScript's expressions, which a sandbox's text could keep busy for ever.
const STRING_OR_MATCHES = /("""[\s\S]*?"""|'''[\s\S]*?'''|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|\bmatches(?=\s*\()/g;

function nodesOf(part: unknown): ASTNode[] {
  if (Array.isArray(part)) return part.flatMap(nodesOf);
  if (typeof part !== "object" || part === null || !("op" in part)) return [];
  const node = part as ASTNode;
  return [node, ...nodesOf(node.args)];
}

const literalOf = (node?: ASTNode): string | undefined =>
  node?.op === "value" && typeof node.args === "string" ? node.args : undefined;

/** A lookup's container and key. The key is undefined if it is computed. */
function lookupOf(node: ASTNode): { container: ASTNode; key?: string } | undefined {
  if (node.op === ".") return { container: node.args[0], key: node.args[1] };
  if (node.op === "[]") return { container: node.args[0], key: literalOf(node.args[1]) };
  if (node.op === "in" && node.args[1].op !== "list") return { container: node.args[1], key: literalOf(node.args[0]) };
  return undefined;
}

function probedBy(node: ASTNode): string[][] {
  const [field] = node.op === "call" && node.args[0] === "has" ? node.args[1] : [];
  const path = field && pathOf(field);
  return path ? [path.slice(0, -1)] : [];
}

/** Returns what is wrong instead, if the text is no condition. */
export function parseCondition(text: string): Condition | string {
  const source = text.replace(STRING_OR_MATCHES, (_, quoted?: string) => quoted ?? "matchesRE2");
  const { valid, type, error } = environment.check(source);
  if (!valid) return (error?.summary ?? "it is not CEL").replaceAll("matchesRE2", "matches");
  if (type !== "bool" && type !== "dyn") return `it gives a ${type}, but must be true or false`;
  const program = environment.parse(source);
  const nodes = nodesOf(program.ast);
  let patternSize = 0;
  for (const node of nodes) {
    if (node.op !== "rcall" || !node.args[0].startsWith("matches")) continue;
    const pattern = literalOf(node.args[2][0]);
    if (node.args[0] === "matches" || pattern === undefined) return 'write matches as text.matches("pattern")';
    try {
      patternSize += patterns.memo(pattern).programSize();
      if (patternSize > MAX_PATTERN_SIZE)
        return `its patterns are longer than ${MAX_PATTERN_SIZE} characters with their repeats written out`;
    } catch (cause) {
      return `the pattern is not RE2: ${(cause as Error).message}`;
    }
  }
  meterAll(nodes, (pattern) => patterns.memo(pattern).programSize());
  const lookups = nodes.flatMap((node) => lookupOf(node) ?? []);
  const inside = (name: string): typeof lookups =>
    lookups.filter(({ container }) => container.op === "id" && container.args === name);
  const [inParams, inGit] = [inside("params"), inside("git")];
  return {
    program,
    variables: new Set(nodes.flatMap((node) => (node.op === "id" ? [node.args] : []))),
    keys: lookups.flatMap((lookup) => (inParams.includes(lookup) || inGit.includes(lookup) ? [] : (lookup.key ?? []))),
    params: inParams.flatMap(({ key }) => key ?? []),
    git: inGit.flatMap(({ key }) => key ?? []),
    comparisons: nodes.flatMap(comparisonsIn),
    patternSize,
    probed: nodes.flatMap(probedBy),
    roams:
      lookups.some(({ key }) => key === undefined) ||
      nodes.some((node) => node.op === "map" || (node.op === "rcall" && MACROS.includes(node.args[0]))),
  };
}

function run(program: ParseResult, context: Map<string, unknown>): Truth {
  if (!isMetered()) return within(LONE_STEPS, () => run(program, context)) ?? "failed";
  try {
    const result: unknown = program(Object.fromEntries(context));
    return typeof result === "boolean" ? result : "failed";
  } catch {
    return "failed";
  }
}

/** `has` finds nothing in a list or a text, but an origin may take the one for a batch, and parse the other as JSON. */
function hidesFields(context: Map<string, unknown>, path: string[]): boolean {
  const value = path.reduce<unknown>((above, key) => (above instanceof Map ? above.get(key) : undefined), context);
  return Array.isArray(value) || (typeof value === "string" && /^\s*[{[]/.test(value));
}

export function evaluate({ program, variables, keys, roams, comparisons, probed }: Condition, given: Known): Truth {
  const context = new Map<string, unknown>([["user", given.user]]);
  if (!("document" in given)) return run(program, context);
  context.set("method", given.method).set("params", given.params);
  // Without a ref there is no `git`, so that a rule about refs fails closed on another spelling of its action.
  if (given.git?.ref !== undefined) context.set("git", new Map(Object.entries(given.git)));
  for (const name of DOCUMENTS.filter((document) => variables.has(document))) {
    const document = given.document(name);
    if (!document) continue;
    if (document.doubtful || keys.some((key) => isAmbiguous(document, key))) return "ambiguous";
    if (roams && hasAmbiguity(document)) return "ambiguous";
    // Many frameworks merge the query and the body's fields, in either order.
    const other = name === "body" ? "query" : name === "query" && given.hasFields ? "body" : undefined;
    if (other && !variables.has(other)) {
      const rival = given.document(other);
      if (!rival || keys.some((key) => spellingsOf(rival, key).length > 0)) return "ambiguous";
    }
    if (document.value !== undefined) context.set(name, document.value);
  }
  if (probed.some((path) => hidesFields(context, path))) return "failed";
  const truth = run(program, context);
  const lenient = leniently(context, comparisons);
  return lenient === context || run(program, lenient) === truth ? truth : "failed";
}
