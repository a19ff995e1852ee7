import type { ObjectMeta } from "../../../crds/common.ts";
import type { Kind } from "../../../crds/names.ts";

export type FieldPath = (string | number)[];

export interface Finding {
  /**
   * - invalid: the resource must be changed, and is closed until then.
   * - waiting: it needs another object, and is closed until that exists.
   * - notice: it is served as written, but probably not as meant.
   */
  severity: "invalid" | "waiting" | "notice";
  /** One word, such as SecretMissing, for a condition or an Event. */
  reason: string;
  /** From the top of the resource, such as ["spec", "urls", 0]. */
  path: FieldPath;
  /** What is wrong and what to change. It never holds a secret's value. */
  message: string;
  /** Set on a fault of a policy in Audit mode, which closes nothing. */
  auditOnly?: boolean;
}

export const isInvalid = ({ severity }: Finding): boolean => severity === "invalid";

export type Report = (finding: Finding) => void;

export interface Problem extends Finding {
  kind: Kind;
  namespace?: string;
  name: string;
}

/** Writes a path as people do: spec.urls[0]. */
export function fieldName(path: FieldPath): string {
  return path.map((step, index) => (typeof step === "number" ? `[${step}]` : index > 0 ? `.${step}` : step)).join("");
}

/** A Report that adds a resource's findings to a list. */
export function reporter(problems: Problem[], { kind, metadata }: { kind: Kind; metadata: ObjectMeta }): Report {
  return (finding) => problems.push({ kind, namespace: metadata.namespace, name: metadata.name, ...finding });
}

/** The same finding for each resource. */
export function problemsOf(
  resources: { kind: Kind; metadata: ObjectMeta }[],
  finding: Omit<Finding, "path"> & Partial<Finding>,
): Problem[] {
  return resources.map(({ kind, metadata: { namespace, name } }) => ({ kind, namespace, name, path: [], ...finding }));
}
