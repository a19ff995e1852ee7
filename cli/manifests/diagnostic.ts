import { printable } from "../../lib/terminal-text.ts";

export interface Place {
  /** The name of the file. */
  file: string;
  /** The line in it, if that is known. */
  line?: number;
}

/** Something wrong in a manifest. It never holds a Secret's value. */
export interface Diagnostic extends Place {
  /** error or warning. */
  severity: "error" | "warning";
  /** One word, such as UnknownField, or TestFailed for a test. */
  reason: string;
  /** Such as "ExternalApp team-a/shop". */
  resource?: string;
  /** Such as "spec.urls[0]". */
  field?: string;
  /** What is wrong and what to change. */
  message: string;
  /** Set on a fault of a policy in Audit mode, which closes nothing. */
  auditOnly?: boolean;
}

export const isError = ({ severity }: Diagnostic): boolean => severity === "error";

/** Whether it keeps a gate from serving the files. */
export const isFatal = (diagnostic: Diagnostic): boolean => isError(diagnostic) && !diagnostic.auditOnly;

export function formatPlace({ file, line }: Place): string {
  return line === undefined ? file : `${file}:${line}`;
}

/** One line, in the form that editors and CI systems link to its place. */
export function formatDiagnostic(diagnostic: Diagnostic): string {
  const { severity, resource, field, message } = diagnostic;
  return printable([formatPlace(diagnostic), severity, resource, field, message].filter(Boolean).join(": "));
}

export function inFileOrder(diagnostics: Diagnostic[]): Diagnostic[] {
  // The first comparison by locale loads its tables.
  const byFile = (a: Place, b: Place): number => (a.file === b.file ? 0 : a.file.localeCompare(b.file));
  return diagnostics.toSorted((a, b) => byFile(a, b) || (a.line ?? 0) - (b.line ?? 0));
}

export function throwErrors(errors: Diagnostic[]): void {
  if (errors.length > 0) throw new Error(["the manifests have errors", ...errors.map(formatDiagnostic)].join("\n"));
}
