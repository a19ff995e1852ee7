// The file that `check --tests` reads. Whatever it cannot be sure of is an error, since a skipped test looks like a pass.
import type { Policy } from "../../crds/common.ts";
import { realise, type Sample, type Sent } from "../explain/sample.ts";
import type { Sender } from "../explain/trace.ts";
import { type Diagnostic, inFileOrder } from "../manifests/diagnostic.ts";
import { parseDocuments, type SourceDocument } from "../manifests/documents.ts";
import type { ManifestFile } from "../manifests/files.ts";
import { diagnosticOf } from "../manifests/load.ts";
import type { Fault } from "../manifests/schema-faults.ts";
import { withInvisibleCause } from "../manifests/syntax.ts";
import { faultsUnder, isRecord } from "../manifests/validate.ts";
import { TEST } from "./test-schema.ts";

export interface WrittenTest extends Sender, Omit<Sample, "method" | "url" | "headers"> {
  /** What a failure calls the test. */
  name?: string;
  /** A method and a URL, whose path is judged as written. A tool call, GraphQL and a push are POST. */
  request: string;
  /** The request's headers. */
  headers?: Record<string, string>;
  /** The verdict that it must get: ALWAYS, ASK or DENY. */
  expect: Policy;
  /** An action that it must have, with that verdict. */
  action?: string;
  /** The rule that must decide, such as shop#2. */
  rule?: string;
  /** The refusal's code. Without it, a request fails its test if it is unreadable, or is a call or a push that reaches no target. */
  error?: string;
}

export interface Test {
  /** As in "test 3" or "test 3 (name)". */
  title: string;
  written: WrittenTest;
  sent: Sent;
  source: SourceDocument;
}

const SHAPE = "a test starts with a dash, as in: - {request: GET https://api.github.com/user, expect: ALWAYS}";

function readTest(value: unknown): Pick<Test, "written" | "sent"> | Fault[] {
  const fault = (field: string, message: string): Fault[] => [{ reason: "Invalid", path: [field], message }];
  if (!isRecord(value)) return [{ reason: "Invalid", path: [], message: `is not a map of keys and values; ${SHAPE}` }];
  const listed = { ...value };
  for (const field of ["push", "force", "delete"]) {
    if (field in value && !Array.isArray(value[field])) listed[field] = [value[field]];
  }
  if (isRecord(value.message)) listed.message = JSON.stringify(value.message);
  const faults = faultsUnder("Test", TEST, listed);
  if (faults.length > 0) return faults;

  const written = listed as unknown as WrittenTest;
  const [, method, url] = /^(\S+)\s+(.+)$/s.exec(written.request.trim()) ?? [];
  if (!method || !url) return fault("request", "must be a method and a URL, such as GET https://api.github.com/user");
  if (written.error && written.expect !== "DENY") return fault("error", "only a test that expects DENY has an error");
  const sent = realise({ ...written, method, url, headers: Object.entries(written.headers ?? {}) });
  return "message" in sent ? fault(sent.field.replace(/^(method|url)$/, "request"), sent.message) : { written, sent };
}

function readFile(file: ManifestFile, tests: Test[]): Diagnostic[] {
  const { documents, errors } = parseDocuments(file);
  let count = 0;
  for (const document of documents) {
    if (!Array.isArray(document.value)) {
      errors.push(
        diagnosticOf(document, {
          reason: "Invalid",
          path: [],
          message: `is not a list of tests in UTF-8 text; ${SHAPE}`,
        }),
      );
      continue;
    }
    for (const [index, value] of document.value.entries()) {
      const source: SourceDocument = { value, placeOf: (path) => document.placeOf([index, ...path]) };
      const title = `test ${++count}${typeof value?.name === "string" ? ` (${value.name.trim()})` : ""}`;
      const read = readTest(value);
      if (Array.isArray(read)) errors.push(...read.map((fault) => diagnosticOf(source, fault, title)));
      else tests.push({ ...read, title, source });
    }
  }
  if (count > 0 || errors.length > 0) return withInvisibleCause(errors, file);
  return [{ severity: "error", reason: "Empty", file: file.name, message: `holds no test; ${SHAPE}` }];
}

export function parseTests(files: ManifestFile[]): { tests: Test[]; errors: Diagnostic[] } {
  const tests: Test[] = [];
  return { errors: inFileOrder(files.flatMap((file) => readFile(file, tests))), tests };
}
