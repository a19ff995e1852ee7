// The root fields of a GraphQL document, with their arguments.
import {
  type ArgumentNode,
  type DocumentNode,
  type FieldNode,
  GraphQLError,
  Kind,
  Lexer,
  type ObjectFieldNode,
  type OperationDefinitionNode,
  parse,
  type SelectionNode,
  Source,
  TokenKind,
  type ValueNode,
} from "graphql";
import type { Node } from "jsonc-parser";
import type { GraphqlMatch } from "../../../../crds/external-app.ts";
import { entriesOf, foldKey } from "../../../json/parse.ts";
import { spend as spendSteps } from "../../../step-budget.ts";
import { fieldKey } from "../../match/route-index.ts";

/**
 * For a whole request, however many documents it holds.
 * @limit requests :: GraphQL text :: {GRAPHQL_LIMITS."characters of GraphQL"} characters, {GRAPHQL_LIMITS."GraphQL
 * tokens"} tokens, {MAX_GRAPHQL_DEPTH} deep :: 400 `graphql_limit`
 * @limit requests :: GraphQL root fields; selections and values with fragments expanded :: {GRAPHQL_LIMITS."GraphQL
 * root fields"}; {GRAPHQL_LIMITS."GraphQL selections and values, with its fragments expanded"} :: 400 `graphql_limit`
 * @limit requests :: Characters of repeated GraphQL variables; of GraphQL's JSON inside a string or form ::
 * {GRAPHQL_LIMITS."characters of GraphQL variables that are used more than once"}; {GRAPHQL_LIMITS."characters of JSON
 * inside a string, a form or a multipart body"} :: 400 `graphql_limit`
 */
const GRAPHQL_LIMITS = {
  "characters of GraphQL": 1024 * 1024,
  "characters of JSON inside a string, a form or a multipart body": 1024 * 1024,
  "GraphQL tokens": 50_000,
  "GraphQL root fields": 1000,
  "GraphQL selections and values, with its fragments expanded": 100_000,
  "characters of GraphQL variables that are used more than once": 1024 * 1024,
};
const MAX_GRAPHQL_DEPTH = 64;

/** The request is past a limit, and is refused. */
export class TooComplex extends Error {}

/** The gate cannot know what an origin would run. */
export class Illegible extends Error {}

export type Budget = (limit: keyof typeof GRAPHQL_LIMITS, amount?: number) => void;

export function openBudget(): Budget {
  const accounts = new Map<string, { left: number; steps: number }>();
  return (limit, amount = 1) => {
    let account = accounts.get(limit);
    if (!account) {
      account = { left: GRAPHQL_LIMITS[limit], steps: limit.startsWith("characters") ? 1 / 8 : 4 };
      accounts.set(limit, account);
    }
    account.left -= amount;
    if (account.left < 0) throw new TooComplex(`it has more than ${GRAPHQL_LIMITS[limit]} ${limit}`);
    spendSteps(amount * account.steps);
  };
}

export interface RootField extends GraphqlMatch {
  /** As JSON, with variables filled in. Undefined if an origin might find other values for them. */
  args?: Node;
  /** Where it is written. */
  node?: FieldNode;
  /** Its place among the request's root fields. A deeper field has none. */
  place?: number;
}

/** A JSON object, none, or more than one that an origin might use. */
export type Variables = Node | undefined | "doubtful";

const opens = (kind: TokenKind): boolean => kind === TokenKind.BRACE_L || kind === TokenKind.BRACKET_L;
const closes = (kind: TokenKind): boolean => kind === TokenKind.BRACE_R || kind === TokenKind.BRACKET_R;

/** The parser recurses, so size and depth are checked on the tokens first. The lexer keeps them for it. */
function checkTokens(source: Source, spend: Budget): Lexer {
  const lexer = new Lexer(source);
  const first = lexer.token;
  let depth = 0;
  while (lexer.token.kind !== TokenKind.EOF) {
    const token = lexer.advance();
    spend("GraphQL tokens");
    depth += opens(token.kind) ? 1 : closes(token.kind) ? -1 : 0;
    if (depth > MAX_GRAPHQL_DEPTH) throw new TooComplex(`its GraphQL is nested more than ${MAX_GRAPHQL_DEPTH} deep`);
    for (let comment = token.prev; comment?.kind === TokenKind.COMMENT; comment = comment.prev) {
      spend("GraphQL tokens");
      if (/[\0\v\f\x85\u2028\u2029]|\r(?!\n)./s.test(source.body.slice(comment.start, comment.end + 2))) {
        throw new Illegible("a comment in its GraphQL ends in a way that parsers disagree about");
      }
    }
  }
  return Object.assign(lexer, { token: first, lastToken: first });
}

function parseDocument(text: string, spend: Budget): DocumentNode {
  spend("characters of GraphQL", text.length);
  try {
    const source = new Source(text);
    return parse(source, { lexer: checkTokens(source, spend) });
  } catch (error) {
    if (!(error instanceof GraphQLError)) throw error;
    // The library's message quotes the sandbox's text, and this one reaches approvers as the gate's own words.
    const [place] = error.locations ?? [];
    throw new Illegible(`its GraphQL has a syntax error at line ${place?.line}, column ${place?.column}`);
  }
}

const leaf = (type: Node["type"], value: unknown): Node => ({ type, offset: 0, length: 0, value, children: undefined });
const parent = (type: Node["type"], children: Node[]): Node => ({
  type,
  offset: 0,
  length: 0,
  value: undefined,
  children,
});

const NO_ARGUMENTS = parent("object", []);
const NULL = leaf("null", null);

type Resolve = (name: string) => Node | undefined;

function objectOf(fields: readonly (ArgumentNode | ObjectFieldNode)[], resolve: Resolve, spend: Budget): Node {
  const children: Node[] = [];
  for (const { name, value } of fields) {
    // A variable without a value leaves its argument out.
    const json = jsonOf(value, resolve, spend);
    if (json) children.push(parent("property", [leaf("string", name.value), json]));
  }
  return parent("object", children);
}

function jsonOf(value: ValueNode, resolve: Resolve, spend: Budget): Node | undefined {
  spend("GraphQL selections and values, with its fragments expanded");
  switch (value.kind) {
    case Kind.VARIABLE:
      return resolve(value.name.value);
    case Kind.OBJECT:
      return objectOf(value.fields, resolve, spend);
    case Kind.LIST:
      return parent(
        "array",
        value.values.map((item) => jsonOf(item, resolve, spend) ?? NULL),
      );
    case Kind.NULL:
      return NULL;
    case Kind.INT:
    case Kind.FLOAT:
      return leaf("number", Number(value.value));
    default:
      return leaf(value.kind === Kind.BOOLEAN ? "boolean" : "string", value.value);
  }
}

/** @skip and @include are not followed: a field counts wherever it is written. */
function rootsOf(operation: OperationDefinitionNode, fragments: Fragments, spend: Budget): FieldNode[] {
  const fields: FieldNode[] = [];
  // A Set visits what is added while it is walked, and each fragment once, so cycles end.
  const lists = new Set([operation.selectionSet.selections]);
  for (const selections of lists) {
    for (const selection of selections) {
      spend("GraphQL selections and values, with its fragments expanded");
      if (selection.kind === Kind.FIELD) fields.push(selection);
      else if (selection.kind === Kind.INLINE_FRAGMENT) lists.add(selection.selectionSet.selections);
      else {
        const fragment = fragments.get(selection.name.value);
        if (!fragment) throw new Illegible("its GraphQL uses a fragment that it does not define");
        lists.add(fragment);
      }
    }
  }
  spend("GraphQL root fields", fields.length);
  return fields;
}

type Fragments = Map<string, readonly SelectionNode[]>;

/** Every field at any depth, by `fieldKey`. Its arguments are not read. */
export type Selected = Map<string, RootField>;

function noteSelected(selections: readonly SelectionNode[], selected: Selected): void {
  for (const selection of selections) {
    if (selection.kind === Kind.FRAGMENT_SPREAD) continue;
    if (selection.selectionSet) noteSelected(selection.selectionSet.selections, selected);
    if (selection.kind !== Kind.FIELD) continue;
    for (const operation of selection.alias ? (["nested", "aliased"] as const) : (["nested"] as const)) {
      const args = selection.arguments?.length ? undefined : NO_ARGUMENTS;
      const field = { operation, field: selection.name.value, args };
      const key = fieldKey(field);
      if (!args || !selected.has(key)) selected.set(key, field);
    }
  }
}

/** Every root field of every operation: `operationName` is not trusted to choose among them. */
export function rootFields(text: string, variables: Variables, spend: Budget, selected: Selected): RootField[] {
  const fragments: Fragments = new Map();
  const operations: OperationDefinitionNode[] = [];
  for (const definition of parseDocument(text, spend).definitions) {
    if (definition.kind === Kind.OPERATION_DEFINITION) operations.push(definition);
    else if (definition.kind === Kind.FRAGMENT_DEFINITION) {
      const { name, selectionSet } = definition;
      fragments.set(name.value, [...(fragments.get(name.value) ?? []), ...selectionSet.selections]);
    } else throw new Illegible("its GraphQL holds more than operations and fragments");
    noteSelected(definition.selectionSet.selections, selected);
  }
  if (operations.length === 0) throw new Illegible("its GraphQL has no operation");

  const given = new Map<string, [string, Node] | "doubtful">();
  for (const entry of typeof variables === "object" ? entriesOf(variables) : []) {
    given.set(foldKey(entry[0]), given.has(foldKey(entry[0])) ? "doubtful" : entry);
  }
  const used = new Set<Node | ValueNode>();
  const use = (value: Node | ValueNode, length = 0): void => {
    if (used.has(value)) spend("characters of GraphQL variables that are used more than once", length);
    used.add(value);
  };

  return operations.flatMap((operation) => {
    const declared = new Map(operation.variableDefinitions?.map((any) => [any.variable.name.value, any.defaultValue]));
    const redeclared = declared.size < (operation.variableDefinitions?.length ?? 0);
    return rootsOf(operation, fragments, spend).map((field) => {
      let doubtful = false;
      const resolve: Resolve = (name) => {
        const entry = given.get(foldKey(name));
        doubtful ||= variables === "doubtful" || redeclared || !declared.has(name);
        doubtful ||= entry === "doubtful" || (entry !== undefined && entry[0] !== name);
        if (typeof entry === "object") {
          use(entry[1], entry[1].length);
          return entry[1];
        }
        const fallback = declared.get(name);
        if (fallback) use(fallback, fallback.loc && fallback.loc.end - fallback.loc.start);
        return fallback && jsonOf(fallback, resolve, spend);
      };
      const args = objectOf(field.arguments ?? [], resolve, spend);
      return {
        operation: operation.operation,
        field: field.name.value,
        args: doubtful ? undefined : args,
        node: field,
      };
    });
  });
}
