// Holds a condition against a request.
import { memoize } from "../../memoize.ts";
import { isMetered, within } from "../../step-budget.ts";
import type { History } from "../model/history.ts";
import { leniently } from "./comparison.ts";
import type { Condition } from "./condition.ts";
import { assume } from "./did.ts";
import { type Document, hasAmbiguity, isAmbiguous, spellingsOf } from "./document.ts";
import { causeOf, type Failure, fieldName, valueAt } from "./failure.ts";

const DOCUMENTS = ["query", "body", "args"] as const;
type DocumentName = (typeof DOCUMENTS)[number];

/** What a condition can see. */
export interface Variables {
  user: string;
  /** Without one, what the sandbox has done is not known. */
  history?: History;
  method: string;
  params: Map<string, string>;
  /** Why a param that a lookup could give is not there. */
  lacks?(condition: Condition): Failure | undefined;
  git?: { ref?: string; delete?: boolean; force?: boolean; own?: boolean };
  /** The field of `git` that an ALWAYS must name to cover this. */
  risk?: "delete" | "force";
  /** Undefined where the request has none, and the reason where the gate cannot read it. */
  document(name: DocumentName): Document | string | undefined;
  /** Whether the body has fields that a framework might merge with the query's. */
  hasFields?: boolean;
}

/** Of a request that the gate cannot read, it knows only whose it is. A listing may add the kind of a push. */
export type Known = Variables | Pick<Variables, "user" | "history" | "git" | "risk">;

export type Truth = boolean | Failure;

/** For a condition that is evaluated apart from any request, as for a sandbox's list of what it may do. */
const LONE_STEPS = 2000;

/** Makes a result of what an expression gives. */
type Reader<T> = (result: unknown, condition: Condition) => T | Failure;

const asTruth: Reader<boolean> = (result) =>
  typeof result === "boolean" ? result : { cause: "a value that must be true or false has another type" };

function run<T>(condition: Condition, context: Map<string, unknown>, read: Reader<T>, history?: History): T | Failure {
  if (!isMetered())
    return within(LONE_STEPS, () => run(condition, context, read, history)) ?? { cause: "it is too costly" };
  const asked = condition.did.length > 0 ? assume(history) : undefined;
  // A condition fails on each request whose body has yet to be read, and nobody sees the error's stack.
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  try {
    return read(condition.program(Object.fromEntries(context)), condition);
  } catch (error) {
    if (asked?.doubted) return { cause: "what this agent has done before is not known" };
    return { cause: causeOf(error, context, condition.names) };
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
}

/** `has` finds nothing in a list or a text, but an origin may take the one for a batch, and parse the other as JSON. */
const hidesFields = (value: unknown): boolean =>
  Array.isArray(value) || (typeof value === "string" && /^\s*[{[]/.test(value));

/** Why an origin might find other values in a document than the gate does. */
function ambiguityOf(
  { variables, keys, names, roams }: Condition,
  given: Variables,
  name: DocumentName,
  document: Document,
): string | undefined {
  const field = (key: string): string => (names.has(key) ? `the field "${key}"` : "a field that it reads");
  if (document.doubtful) return `the ${name} can be read in more than one way`;
  const repeated = keys.find((key) => isAmbiguous(document, key));
  if (repeated !== undefined) return `${field(repeated)} is repeated in the ${name}, or spelt another way`;
  if (roams && hasAmbiguity(document)) return `a field is repeated in the ${name}, or spelt in two ways`;
  // Many frameworks merge the query and the body's fields, in either order.
  const other = name === "body" ? "query" : name === "query" && given.hasFields ? "body" : undefined;
  if (!other || variables.has(other)) return undefined;
  const rival = given.document(other) ?? `the ${other} cannot be read`;
  if (typeof rival === "string") return rival;
  const shared = keys.find((key) => spellingsOf(rival, key).length > 0);
  return shared === undefined ? undefined : `${field(shared)} is in the ${other}, and is expected in the ${name} alone`;
}

const truthsUnder = memoize((_: History) => new Map<Condition, boolean>());

export function evaluate(condition: Condition, given: Known): Truth {
  if (!given.history || condition.variables.size > 0) return compute(condition, given, asTruth);
  // It reads nothing but the history, so it is the same for every request.
  const truths = truthsUnder(given.history);
  const truth = truths.get(condition) ?? compute(condition, given, asTruth);
  if (typeof truth === "boolean") truths.set(condition, truth);
  return truth;
}

export function compute<T extends boolean | number>(condition: Condition, given: Known, read: Reader<T>): T | Failure {
  const { variables, names, comparisons, probed, inBody } = condition;
  const context = new Map<string, unknown>([["user", given.user]]);
  if (!("document" in given))
    return run(
      condition,
      given.git ? context.set("git", new Map(Object.entries(given.git))) : context,
      read,
      given.history,
    );
  const lacking = variables.has("params") ? given.lacks?.(condition) : undefined;
  if (lacking) return lacking;
  context.set("method", given.method).set("params", given.params);
  // Without a ref there is no `git`, so that a rule about refs fails closed on another spelling of its action.
  if (given.git?.ref !== undefined) context.set("git", new Map(Object.entries(given.git)));
  let unreadable: string | undefined;
  for (const name of DOCUMENTS.filter((document) => variables.has(document))) {
    const document = given.document(name);
    if (typeof document === "string") unreadable = document;
    if (typeof document !== "object") continue;
    const cause = ambiguityOf(condition, given, name, document);
    if (cause) return { cause, ambiguous: true };
    const value = name === "body" && inBody && document.only ? document.only(inBody) : document.value;
    if (value !== undefined) context.set(name, value);
    else unreadable = `the ${name} is multipart, whose values a condition cannot read`;
  }
  const hiding = probed.find((path) => hidesFields(valueAt(context, path)));
  if (hiding) return { cause: `${fieldName(hiding, names)} is a list or JSON in a string, and not an object` };
  const truth = run(condition, context, read, given.history);
  if (typeof truth === "object") return unreadable ? { cause: unreadable } : truth;
  const lenient = leniently(context, comparisons);
  if (lenient === context || run(condition, lenient, read, given.history) === truth) return truth;
  const near = comparisons.find(({ path }) => valueAt(lenient, path) !== valueAt(context, path));
  const name = near ? fieldName(near.path, names) : "a value";
  return { cause: `an origin may read ${name} as another value, because of its case, spacing or type` };
}
