// YAML to plain values that remember their lines.
import {
  type Document,
  type ErrorCode,
  isAlias,
  isMap,
  isScalar,
  isSeq,
  LineCounter,
  type Pair,
  parseAllDocuments,
  Schema,
  visit,
} from "yaml";
import { isPasted, RETYPE } from "../../lib/policy/pasted.ts";
import type { FieldPath } from "../../lib/policy/problem.ts";
import type { Diagnostic, Place } from "./diagnostic.ts";
import type { ManifestFile } from "./files.ts";

export interface SourceDocument {
  value: unknown;
  /** The line of a field, or of the nearest parent that is written. */
  placeOf(path: FieldPath): Place;
}

/** kubectl reads yes, off and 0755 as YAML 1.1 does, but leaves dates and times as text. */
const KUBECTL_SCALARS = new Schema({ schema: "yaml-1.1" }).tags.filter(
  (tag) => /:(bool|int)$/.test(tag.tag) && !("format" in tag && tag.format === "TIME"),
);

// The library's own messages can quote the text, which may be a secret.
const INDENT = "check the indentation, and quote a value that holds a colon and a space";
const SYNTAX: Partial<Record<ErrorCode, string>> = {
  BAD_ALIAS: "a value that starts with * or & must be quoted",
  BAD_DQ_ESCAPE: "a backslash in double quotes starts an escape; use single quotes",
  BAD_INDENT: "check the indentation, and that each [ and { above is closed",
  BAD_SCALAR_START: "a value that starts with punctuation must be quoted",
  BLOCK_AS_IMPLICIT_KEY: INDENT,
  DUPLICATE_KEY: "this key is repeated; remove one, or put --- between two resources",
  MISSING_CHAR: "a closing quote or bracket, a comma, a colon or a space is missing here or above",
  MULTILINE_IMPLICIT_KEY: "a key needs a colon and a space after it; also check the indentation",
  NON_STRING_KEY: "a key must be text; quote a value that starts with {, and render templates first",
  TAB_AS_INDENT: "indent with spaces, not tabs",
  TAG_RESOLVE_FAILED: "a value that starts with ! must be quoted",
};
const UNEXPECTED = "check the indentation and brackets, and quote a value that starts with punctuation";

/** Causes that the library reports as something else, by the line that it stops at. */
const BY_LINE: [RegExp, string][] = [
  [/^```/, "this line is a Markdown fence; remove it"],
  [/^ *\t/, "indent with spaces, not tabs"],
];

function syntaxFault(document: Document.Parsed, text: string): { offset: number; advice: string } | undefined {
  // Later errors are mostly echoes of the first. An unknown tag is only a warning, but it swallows the value.
  const error =
    document.errors.toSorted((a, b) => a.pos[0] - b.pos[0])[0] ??
    document.warnings.find(({ code }) => code === "TAG_RESOLVE_FAILED");
  if (error) {
    const [offset] = error.pos;
    const line = text.slice(text.lastIndexOf("\n", offset) + 1);
    return { offset, advice: BY_LINE.find(([start]) => start.test(line))?.[1] ?? SYNTAX[error.code] ?? UNEXPECTED };
  }

  let fault: ReturnType<typeof syntaxFault>;
  const anchors = new Map<string, unknown>();
  visit(document, {
    Node(_, node, parents) {
      // The compiler checks resources as well, but not tests files, Secrets or labels.
      if (isScalar(node) && node.type === "PLAIN" && isPasted(node.source ?? ""))
        fault ??= { offset: node.range?.[0] ?? 0, advice: RETYPE };
      if (!isAlias(node)) return void (node.anchor && anchors.set(node.anchor, node));
      const target = anchors.get(node.source);
      const offset = node.range?.[0] ?? 0;
      if (!target)
        fault ??= { offset, advice: 'this alias has no anchor; quote a value that starts with *, as in "*.a.com"' };
      else if (parents.some((parent) => parent === target)) fault ??= { offset, advice: "this alias contains itself" };
    },
  });
  return fault;
}

function offsetOf(document: Document.Parsed, path: FieldPath): number {
  const resolved = (node: unknown): unknown => (isAlias(node) ? node.resolve(document) : node);

  function pairOf(node: unknown, key: string): Pair | undefined {
    const parent = resolved(node);
    if (isSeq(parent)) return parent.items.map((merged) => pairOf(merged, key)).find(Boolean);
    if (!isMap(parent)) return undefined;
    const own = (name: string): Pair | undefined =>
      parent.items.find((pair) => isScalar(pair.key) && pair.key.source === name);
    return own(key) ?? pairOf(own("<<")?.value, key);
  }

  let node: unknown = document.contents;
  let marked = node;
  for (const step of path) {
    const parent = resolved(node);
    const pair = isMap(parent) ? pairOf(parent, String(step)) : undefined;
    node = isSeq(parent) ? parent.items[Number(step)] : pair?.value;
    marked = pair?.key ?? node ?? marked;
  }
  return (marked as { range?: number[] } | null)?.range?.[0] ?? 0;
}

/** JSON is YAML too. Empty documents are left out. */
export function parseDocuments({ name, text }: ManifestFile): { documents: SourceDocument[]; errors: Diagnostic[] } {
  const lineCounter = new LineCounter();
  // Files joined by `cat` keep their byte order marks, and the library does not take a lone CR for a line's end.
  const clean = text.replace(/\r\n?/g, "\n").replace(/^\uFEFF/gm, "");
  const parsed = parseAllDocuments(clean, {
    lineCounter,
    merge: true,
    stringKeys: true,
    prettyErrors: false,
    customTags: (tags) => [...KUBECTL_SCALARS, ...tags],
  });

  const documents: SourceDocument[] = [];
  const errors: Diagnostic[] = [];
  const placeAt = (offset: number): Place => ({ file: name, line: lineCounter.linePos(offset).line });
  const refuse = (offset: number, advice: string): void => {
    errors.push({
      severity: "error",
      reason: "Syntax",
      ...placeAt(offset),
      message: `not valid ${/\.json$/i.test(name) ? "JSON" : "YAML"}: ${advice}`,
    });
  };
  for (const document of parsed) {
    const fault = syntaxFault(document, clean);
    if (fault) {
      refuse(fault.offset, fault.advice);
      continue;
    }
    try {
      const value: unknown = document.toJS({ maxAliasCount: 10_000 });
      if (value !== null) documents.push({ value, placeOf: (path) => placeAt(offsetOf(document, path)) });
    } catch {
      refuse(offsetOf(document, []), "its aliases expand too far, or << merges something that is not a map");
    }
  }
  return { documents, errors };
}
