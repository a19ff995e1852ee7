// What a stop is, and which sandboxes it covers.
import { LABELS } from "../../crds/names.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import type { StopKind } from "../store/tables/approvals.ts";

/** Whom a stop is for, within one namespace. */
export interface Subject {
  kind: StopKind;
  /** A user's name, or every name that a sandbox goes by. The first is the one that is shown. */
  names: string[];
}

/** A subject as the API takes it: exactly one of these. */
export interface Whom {
  sandbox?: string;
  user?: string;
  all?: true;
}

/** A stop as the API shows it. */
export interface Stop {
  id: string;
  namespace: string;
  kind: StopKind;
  /** The sandbox's id or the user's name. */
  name: string | null;
  via: "api" | "label";
  /** Whether only someone who may resume in every namespace can lift it. */
  platform: boolean;
  /** Null for a label that no webhook saw being set. */
  by: string | null;
  reason: string | null;
  stoppedAt: string;
}

/** What came of a stop or a resume. */
export interface StopReport {
  /** The stop that is in force, or those that were lifted. */
  stops: Stop[];
  /** The ids of the subject's sandboxes that exist now. */
  sandboxes: string[];
  /** After a resume, the other stops that still cover the subject or some of its sandboxes. */
  remaining: Stop[];
  confirmed: boolean;
  /** The replicas that have not said that they act on it. */
  unconfirmed: string[];
}

type Named = Pick<Sandbox, "id" | "name" | "user">;

/** A pod without an id can be given one, and one that is made again another, so a stop holds its own name too. */
export const namesOf = ({ id, name }: Named): string[] => (name === undefined ? [id] : [id, name]);

export const hasStopLabel = ({ labels }: Pick<Sandbox, "labels">): boolean => labels[LABELS.stop] !== undefined;

export function subjectOf({ sandbox, user }: Whom): Subject {
  if (sandbox !== undefined) return { kind: "sandbox", names: [sandbox] };
  return user === undefined ? { kind: "namespace", names: [] } : { kind: "user", names: [user] };
}

export function whomOf({ kind, name }: Pick<Stop, "kind" | "name">): Whom {
  return name === null ? { all: true } : { [kind]: name };
}

export function covers({ kind, names }: Subject, sandbox: Named): boolean {
  if (kind === "sandbox") return namesOf(sandbox).some((name) => names.includes(name));
  return kind === "namespace" || (sandbox.user !== undefined && names.includes(sandbox.user));
}

/** Such as "the sandbox team-a/agent". */
export function describeSubject({ kind, name, namespace }: Pick<Stop, "kind" | "name" | "namespace">): string {
  if (kind === "namespace") return `the namespace ${namespace}`;
  return kind === "user" ? `the user ${name} in ${namespace}` : `the sandbox ${namespace}/${name}`;
}

/** Such as "by ada with a label (it loops)". */
export function describeCause({ by, via, reason }: Stop): string {
  return [by && `by ${by}`, via === "label" && "with a label", reason && `(${reason})`].filter(Boolean).join(" ");
}
