import { readFileSync } from "node:fs";
import { parseAllDocuments } from "yaml";

/** The resources of a file under examples/, in the namespace of the tests' sandbox. */
export function example(file) {
  const text = readFileSync(new URL(`../../examples/${file}`, import.meta.url), "utf8");
  return parseAllDocuments(text)
    .map((document) => document.toJS())
    .map((any) => ({ ...any, metadata: { ...any.metadata, namespace: "team-a" } }));
}
