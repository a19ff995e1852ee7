import { LABELS } from "../../../crds/names.ts";
import type { Fields } from "../model/credential-config.ts";
import type { FieldPath, Finding } from "../model/problem.ts";

/** What the compiler needs of a Secret. */
export interface SecretData {
  labels: Record<string, string>;
  /** The values as text. */
  data: Record<string, string>;
}

/** The Secrets of one namespace, by name. The compiler checks the credential label itself. */
export type Secrets = ReadonlyMap<string, SecretData>;

/** A value without the mark and the line end that an editor, `echo` or a paste leaves. */
export const tidy = (value: string): string => value.replace(/^\uFEFF/, "").replace(/(?<![\r\n])[\r\n]+$/, "");

/** A labelled Secret's values. */
export function readSecret(secrets: Secrets, name: string): Fields | undefined {
  const secret = secrets.get(name);
  if (secret?.labels[LABELS.credential] !== "true") return undefined;
  return Object.fromEntries(Object.entries(secret.data).map(([key, value]) => [key, tidy(value)]));
}

export function secretMissing(name: string, namespace: string | undefined, path: FieldPath): Finding {
  const where = namespace === undefined ? "Tidegate's namespace" : `namespace ${namespace}`;
  const message = `no Secret "${name}" in ${where} has the label ${LABELS.credential}: "true"; create or label it`;
  return { severity: "waiting", reason: "SecretMissing", path, message };
}
