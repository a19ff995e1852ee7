// The parts of Kubernetes' AdmissionReview that Tidegate uses.
import type { User } from "../api/kube-callers.ts";

export interface Review<T> {
  uid: string;
  kind: { kind: string };
  namespace?: string;
  subResource?: string;
  userInfo: User;
  dryRun?: boolean;
  object: T;
  oldObject?: T | null;
}

export interface Ruling {
  /** The object is refused if there is any. */
  refusals?: string[];
  warnings?: string[];
  /** New values, by JSON Pointer. */
  changes?: Record<string, unknown>;
}

export function responseTo(uid: string, { refusals = [], warnings, changes }: Ruling): object {
  const patch = changes && Object.entries(changes).map(([path, value]) => ({ op: "add", path, value }));
  const message = refusals.length > 1 ? refusals.map((line) => `\n* ${line}`).join("") : refusals[0];
  const outcome = message
    ? { allowed: false, status: { code: 403, reason: "Forbidden", message } }
    : {
        allowed: true,
        ...(patch && { patchType: "JSONPatch", patch: Buffer.from(JSON.stringify(patch)).toString("base64") }),
      };
  // The API server drops a warning that holds a control character.
  const lines = warnings?.map((line) => line.replace(/\p{Cc}+/gu, " "));
  return { apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", response: { uid, warnings: lines, ...outcome } };
}
