// What a resource's status should be, by kstatus conventions. Pure.
import type { Condition, ObjectMeta, Status } from "../../crds/common.ts";
import { type Finding, fieldName, isInvalid } from "../../lib/policy/model/problem.ts";

export const ROLLING_OUT = "RollingOut";

const MAX_FINDINGS = 5;
/** An Event holds no more. */
const MAX_MESSAGE = 1024;

export interface Observed {
  findings: Finding[];
  /** Why the configuration could not be written. */
  unpublished?: string;
  /** Why it is not known to be served by every ready replica. */
  unserved?: string;
}

type Verdict = Pick<Condition, "status" | "reason" | "message">;

export function readyOf(status: Status | undefined): Condition | undefined {
  return status?.conditions?.find(({ type }) => type === "Ready");
}

export function statusOf(resource: { metadata: ObjectMeta; status?: Status }, observed: Observed, now: Date): Status {
  const observedGeneration = resource.metadata.generation;
  const condition = (type: string, verdict: Verdict): Condition => {
    const before = resource.status?.conditions?.find((old) => old.type === type && old.status === verdict.status);
    const lastTransitionTime = before?.lastTransitionTime ?? now.toISOString().replace(/\.\d+/, "");
    return { type, ...verdict, observedGeneration, lastTransitionTime };
  };
  const before = readyOf(resource.status);
  const ready = readiness(observed, before?.status === "True" && before.observedGeneration === observedGeneration);
  const stalled = observed.findings.some(isInvalid);
  const abnormal = stalled ? [condition("Stalled", { ...ready, status: "True" })] : [];
  return { observedGeneration, conditions: [condition("Ready", ready), ...abnormal] };
}

function readiness({ findings, unpublished, unserved }: Observed, wasServed: boolean): Verdict {
  const only = (wanted: Finding["severity"]): Finding[] => findings.filter(({ severity }) => severity === wanted);
  const faults = [...only("invalid"), ...only("waiting")];
  if (faults[0]) return { status: "False", reason: faults[0].reason, message: describe(faults) };
  if (unpublished) return { status: "False", reason: "NotPublished", message: shorten(unpublished) };
  // A generation that has been served stays Ready, so that a replica that restarts does not flap every status.
  if (unserved && !wasServed) return { status: "False", reason: ROLLING_OUT, message: unserved };
  const notices = only("notice");
  if (notices[0]) return { status: "True", reason: notices[0].reason, message: describe(notices) };
  return { status: "True", reason: "Served", message: "Every ready data-plane replica serves this generation." };
}

function describe(findings: Finding[]): string {
  const lines = findings.map(({ path, message }) => (path.length > 0 ? `${fieldName(path)}: ${message}` : message));
  const more = lines.length > MAX_FINDINGS ? [`And ${lines.length - MAX_FINDINGS} more; see tidegate check.`] : [];
  return shorten([...lines.slice(0, MAX_FINDINGS), ...more].join("\n"));
}

function shorten(message: string): string {
  const characters = [...message];
  return characters.length > MAX_MESSAGE ? `${characters.slice(0, MAX_MESSAGE - 1).join("")}…` : message;
}
