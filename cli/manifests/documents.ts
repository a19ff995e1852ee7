// YAML to plain values that remember their lines.
import { setFlagsFromString } from "node:v8";
import {
  type Document,
  isAlias,
  isMap,
  isScalar,
  isSeq,
  LineCounter,
  type Pair,
  parseAllDocuments,
  Schema,
} from "yaml";
import type { FieldPath } from "../../lib/policy/model/problem.ts";
import type { Diagnostic, Place } from "./diagnostic.ts";
import type { ManifestFile } from "./files.ts";
import { syntaxFault } from "./syntax.ts";

export interface SourceDocument {
  value: unknown;
  /** The line of a field, or of the nearest parent that is written. */
  placeOf(path: FieldPath): Place;
}

/** kubectl reads yes, off and 0755 as YAML 1.1 does, but leaves dates and times as text. */
const KUBECTL_SCALARS = new Schema({ schema: "yaml-1.1" }).tags.filter(
  (tag) => /:(bool|int)$/.test(tag.tag) && !("format" in tag && tag.format === "TIME"),
);

/** V8's last compiler takes longer over the parser than its code then saves. Code is cached by flags, so `work` loads none. */
function withoutTurbofan<T>(work: () => T): T {
  setFlagsFromString("--turbo-filter=~");
  try {
    return work();
  } finally {
    setFlagsFromString("--turbo-filter=*");
  }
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
  const parsed = withoutTurbofan(() =>
    parseAllDocuments(clean, {
      lineCounter,
      merge: true,
      stringKeys: true,
      prettyErrors: false,
      customTags: (tags) => [...KUBECTL_SCALARS, ...tags],
    }),
  );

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
