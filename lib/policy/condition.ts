// A rule's `when`, in CEL.
import { type ASTNode, Environment, type ParseResult } from "@marcbachmann/cel-js";
import { LRUCache } from "lru-cache";
import { RE2JS } from "re2js";
import { type Document, foldKey, hasAmbiguity, isAmbiguous } from "./document.ts";

export const DOCUMENTS = ["query", "body", "args"] as const;

/** What a condition can see. A document is undefined where the request has none that the gate can read. */
export interface Facts {
  user: string;
  method: string;
  params: Map<string, string>;
  document(name: (typeof DOCUMENTS)[number]): Document | undefined;
}

export interface Condition {
  program: ParseResult;
  variables: Set<string>;
  /** The keys that it looks up by name. */
  keys: string[];
  /** The names that it looks up in `params`. */
  params: string[];
  /** Whether it can reach keys that it does not name. */
  roams: boolean;
}

/** "failed" is an error in evaluation. "ambiguous" means that the origin might read other values than the gate. */
export type Truth = boolean | "failed" | "ambiguous";

const patterns = new LRUCache<string, RE2JS>({ max: 1000, memoMethod: (pattern) => RE2JS.compile(pattern) });

const environment = new Environment({ homogeneousAggregateLiterals: false })
  .registerVariable("user", "string")
  .registerVariable("method", "string")
  .registerVariable("params", "map<string, string>")
  .registerVariable("query", "map<string, string>")
  .registerVariable("body", "dyn")
  .registerVariable("args", "dyn")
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

/** Returns what is wrong instead, if the text is no condition. */
export function parseCondition(text: string): Condition | string {
  const source = text.replace(STRING_OR_MATCHES, (_, quoted?: string) => quoted ?? "matchesRE2");
  const { valid, type, error } = environment.check(source);
  if (!valid) return (error?.summary ?? "it is not CEL").replaceAll("matchesRE2", "matches");
  if (type !== "bool" && type !== "dyn") return `it gives a ${type}, but must be true or false`;
  const program = environment.parse(source);
  const nodes = nodesOf(program.ast);
  for (const node of nodes) {
    if (node.op !== "rcall" || !node.args[0].startsWith("matches")) continue;
    const pattern = literalOf(node.args[2][0]);
    if (node.args[0] === "matches" || pattern === undefined) return 'write matches as text.matches("pattern")';
    try {
      patterns.memo(pattern);
    } catch (cause) {
      return `the pattern is not RE2: ${(cause as Error).message}`;
    }
  }
  const lookups = nodes.flatMap((node) => lookupOf(node) ?? []);
  const inParams = lookups.filter(({ container }) => container.op === "id" && container.args === "params");
  const macros = ["all", "exists", "exists_one", "map", "filter"];
  return {
    program,
    variables: new Set(nodes.flatMap((node) => (node.op === "id" ? [node.args] : []))),
    keys: lookups.flatMap((lookup) => (inParams.includes(lookup) ? [] : (lookup.key ?? []))),
    params: inParams.flatMap(({ key }) => key ?? []),
    roams:
      lookups.some(({ key }) => key === undefined) ||
      nodes.some((node) => node.op === "map" || (node.op === "rcall" && macros.includes(node.args[0]))),
  };
}

export function evaluate({ program, variables, keys, roams }: Condition, facts: Facts): Truth {
  const context: Record<string, unknown> = { user: facts.user, method: facts.method, params: facts.params };
  for (const name of DOCUMENTS.filter((document) => variables.has(document))) {
    const document = facts.document(name);
    if (!document) continue;
    if (keys.some((key) => isAmbiguous(document, key)) || (roams && hasAmbiguity(document))) return "ambiguous";
    // Many frameworks merge the query into the body's fields, and let the query win.
    const query = name === "body" && !variables.has("query") ? facts.document("query") : undefined;
    if (keys.some((key) => query?.spellings.has(foldKey(key)))) return "ambiguous";
    context[name] = document.value;
  }
  try {
    const result: unknown = program(context);
    return typeof result === "boolean" ? result : "failed";
  } catch {
    return "failed";
  }
}
