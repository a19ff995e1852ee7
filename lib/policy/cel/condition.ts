// A rule's `when`, in CEL.
import { type ASTNode, Environment, type ParseResult } from "@marcbachmann/cel-js";
import { LRUCache } from "lru-cache";
import { RE2JS } from "re2js";
import { type Comparison, comparisonsIn, pathOf } from "./comparison.ts";
import { MACROS, meterAll } from "./condition-cost.ts";
import { did } from "./did.ts";
import { nodesOf } from "./failure.ts";

export interface Condition {
  program: ParseResult;
  variables: Set<string>;
  /** The keys that it looks up by name. */
  keys: string[];
  /** The keys that it writes after a dot, which a message may quote. */
  names: Set<string>;
  /** The names that it looks up in `params`. */
  params: string[];
  /** Set if it takes `body` only to look up these by name. */
  inBody?: string[];
  /** Whether it can reach keys that it does not name. */
  roams: boolean;
  /** The names that it looks up in `git`. */
  git: string[];
  /** The patterns that it gives to `did`. */
  did: string[];
  comparisons: Comparison[];
  /** The objects that it tests with `has`, each as a variable and the keys below it. */
  probed: string[][];
  /** The length of its patterns' programs. */
  patternSize: number;
}

const GIVES = {
  truth: { types: ["bool", "dyn"], words: "true or false" },
  amount: { types: ["int", "uint", "double", "string", "dyn"], words: "a number" },
};

/**
 * @limit configuration :: A condition :: {MAX_DEPTH} deep, {MAX_PATTERN_SIZE} characters of patterns with their
 * repeats written out :: The resource is invalid
 */
const MAX_DEPTH = 64;
const MAX_DID = 512;
/** A pattern's program has an instruction for each character that it can match, with its repeats written out. */
const MAX_PATTERN_SIZE = 4096;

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
  .registerFunction("did(string): bool", did)
  .registerFunction("string.matchesRE2(string): bool", (text: string, pattern: string) =>
    patterns.memo(pattern).matcher(text).find(),
  );

// The library's own `matches` uses JavaScript's expressions, which a sandbox's text could keep busy for ever.
const STRING_OR_MATCHES = /("""[\s\S]*?"""|'''[\s\S]*?'''|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|\bmatches(?=\s*\()/g;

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
export function parseCondition(text: string, gives: "truth" | "amount" = "truth"): Condition | string {
  const source = text.replace(STRING_OR_MATCHES, (_, quoted?: string) => quoted ?? "matchesRE2");
  const { valid, type, error } = environment.check(source);
  if (!valid) return (error?.summary ?? "it is not CEL").replaceAll("matchesRE2", "matches");
  if (!GIVES[gives].types.includes(`${type}`)) return `it gives a ${type}, but must be ${GIVES[gives].words}`;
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
  const asked = nodes.flatMap((node) =>
    node.op === "call" && node.args[0] === "did" ? [literalOf(node.args[1][0])] : [],
  );
  if (asked.some((pattern) => !pattern || pattern.length > MAX_DID || /\s|\p{C}/u.test(pattern)))
    return 'did takes one action or pattern, written out and without spaces, as in did("gmail.*.read")';
  if (asked.length > 0 && gives === "amount") return "an amount is the request's own; write did in the rule's when";
  meterAll(nodes, (pattern) => patterns.memo(pattern).programSize());
  const lookups = nodes.flatMap((node) => lookupOf(node) ?? []);
  const inside = (name: string): typeof lookups =>
    lookups.filter(({ container }) => container.op === "id" && container.args === name);
  const [inParams, inGit] = [inside("params"), inside("git")];
  const inBody = inside("body").flatMap(({ key }) => key ?? []);
  const bodies = nodes.filter((node) => node.op === "id" && node.args === "body");
  return {
    program,
    variables: new Set(nodes.flatMap((node) => (node.op === "id" ? [node.args] : []))),
    keys: lookups.flatMap((lookup) => (inParams.includes(lookup) || inGit.includes(lookup) ? [] : (lookup.key ?? []))),
    names: new Set(nodes.flatMap((node) => (node.op === "." ? [node.args[1]] : []))),
    params: inParams.flatMap(({ key }) => key ?? []),
    git: inGit.flatMap(({ key }) => key ?? []),
    inBody: inBody.length === bodies.length ? inBody : undefined,
    did: [...new Set(asked as string[])],
    comparisons: nodes.flatMap(comparisonsIn),
    patternSize,
    probed: nodes.flatMap(probedBy),
    roams:
      lookups.some(({ key }) => key === undefined) ||
      nodes.some((node) => node.op === "map" || (node.op === "rcall" && MACROS.includes(node.args[0]))),
  };
}
