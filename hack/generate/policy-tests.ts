// The page for what `check --tests` reads and `--json` prints, from the doc comments of their types.
import type { Project } from "ts-morph";
import { code, pageHead, table } from "./table.ts";
import { documentationOf } from "./type-schema.ts";

const keys = (...groups: string[][][]): string => table(["Key", "Meaning"], groups.flat());

export function policyTestReference(project: Project): string {
  /** A field without a comment is one that users do not write. */
  const rows = (file: string, ...types: string[]): string[][] =>
    types
      .flatMap((type) => project.addSourceFileAtPath(file).getInterfaceOrThrow(type).getProperties())
      .map((field) => [code(field.getName()), documentationOf(field).description])
      .filter(([, description]) => description);
  return [
    pageHead("Policy tests and explanations", "the types in cli/check/ and cli/explain/"),
    "[The guide](../guides/testing-policies.md) has examples.\n",
    "## A test\n",
    keys(
      rows("cli/check/tests-file.ts", "WrittenTest"),
      rows("cli/explain/sample.ts", "Sample"),
      rows("cli/explain/trace.ts", "Sender"),
    ),
    "## What `check --json` prints\n",
    keys(rows("cli/check/check.ts", "Report")),
    "Each of `problems` has these keys. None quotes a Secret's value.\n",
    keys(rows("cli/manifests/diagnostic.ts", "Diagnostic", "Place")),
    "## What `explain --json` prints\n",
    keys(rows("cli/explain/explanation.ts", "Explanation")),
    "Each of `actions` has these keys.\n",
    keys(rows("cli/explain/explanation.ts", "ExplainedAction", "ExplainedRule")),
  ].join("\n");
}
