// Says why a text is not YAML, in terms of what its writer probably did.
import { type Document, type ErrorCode, isAlias, isScalar, visit } from "yaml";
import { isPasted, RETYPE } from "../../lib/policy/compile/pasted.ts";
import type { Diagnostic } from "./diagnostic.ts";
import type { ManifestFile } from "./files.ts";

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

const NO_ANCHOR = 'this alias has no anchor since the last ---; quote a value that starts with *, as in "*.a.com"';

/** Causes that the library reports as something else, by the line that it stops at. */
const BY_LINE: [RegExp, string][] = [
  [/^```/, "this line is a Markdown fence; remove it"],
  [/^ *\t/, "indent with spaces, not tabs"],
  [/\{\{[-\s]*[.$a-z]/, "this is a template; render it first, as in `helm template CHART | tidegate check -f -`"],
  [/^(<{7}|={7}|>{7})/, "this line marks a merge conflict; resolve it"],
  [/^\s*[-–—]+\s*$/, "resources are parted by exactly three dashes, at the start of a line"],
  [/^\s*\/\//, "JSON has no comments, and YAML's start with #"],
  [/^(EOF|\$ .*|(kubectl|cat) .*)$/, "this line belongs to a shell; remove it"],
  [/^\{\s*("apiVersion"|"kind"|$)/, "a file holds one JSON object; put several in the items of a List"],
  [
    /[{[].*\/\{\w+(\.\.\.)?\}(?![^\s,]*["'])/,
    'inside { } or [ ], quote a path that holds a parameter, as in "/orders/{id}"',
  ],
];

export function syntaxFault(document: Document.Parsed, text: string): { offset: number; advice: string } | undefined {
  // Later errors are mostly echoes of the first. An unknown tag is only a warning, but it swallows the value.
  const error =
    document.errors.toSorted((a, b) => a.pos[0] - b.pos[0])[0] ??
    document.warnings.find(({ code }) => code === "TAG_RESOLVE_FAILED");
  if (error) {
    const [offset] = error.pos;
    const [line = ""] = text.slice(text.lastIndexOf("\n", offset) + 1).split("\n", 1);
    return { offset, advice: BY_LINE.find(([shape]) => shape.test(line))?.[1] ?? SYNTAX[error.code] ?? UNEXPECTED };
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
      if (!target) fault ??= { offset, advice: NO_ANCHOR };
      else if (parents.some((parent) => parent === target)) fault ??= { offset, advice: "this alias contains itself" };
    },
  });
  return fault;
}

/** Text copied from a web page often has no-break spaces, and a line with one looks right. */
export function withInvisibleCause(errors: Diagnostic[], { text }: ManifestFile): Diagnostic[] {
  const lines = errors.length > 0 ? text.split("\n") : [];
  return errors.map((error) =>
    lines[(error.line ?? 0) - 1]?.includes("\u00A0")
      ? { ...error, message: `${error.message} (this line has a no-break space, U+00A0; make it a plain one)` }
      : error,
  );
}
