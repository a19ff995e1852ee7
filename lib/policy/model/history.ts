// What a sandbox has been let do, as far as conditions ask about it with `did`.
import { foldKey } from "../../json/parse.ts";
import { memoize } from "../../memoize.ts";
import { globMatches } from "./glob.ts";

/** What a verdict can be owed to. */
export interface Cause {
  /** What follows "this agent", such as "read Gmail". */
  what: string;
  /** In milliseconds. */
  at: number;
}

/** The first time that an action was let through, under one of its names. */
export interface PastAction extends Cause {
  name: string;
}

export type NamedAction = Omit<PastAction, "at">;

/** It never changes, and can be cloned for a worker. */
export interface History {
  /** Those that the sandbox's conditions name. */
  patterns: string[];
  /** Oldest first. */
  done: PastAction[];
  /** Set if it may have done more. */
  doubt?: Cause;
}

export type Past = Omit<History, "patterns">;

/** The time of an action that is only assumed. */
export const ASSUMED = -1;

export const NO_HISTORY: History = { patterns: [], done: [] };

/** Why a replica may be unable to use what replicas share. Each follows "Tidegate cannot, because". */
export const OUTAGES = {
  database_down: "its database does not answer",
  disk_full: "the disk of its state folder is full",
  counts: "this namespace has too many counts in use",
};
export type Outage = keyof typeof OUTAGES;

/** The doubts of such a replica. */
export const UNREACHABLE: Record<Outage, Cause> = {
  database_down: { what: "may have done what this replica has not heard of", at: 0 },
  disk_full: { what: "may have done what cannot be looked up with a full disk", at: 0 },
  counts: { what: "may have done what cannot be looked up with so many counts in use", at: 0 },
};

export const outageIn = (causes?: Cause[]): Outage | undefined =>
  causes &&
  (Object.keys(OUTAGES) as Outage[]).find((any) =>
    causes.some(({ what, at }) => at === 0 && what === UNREACHABLE[any].what),
  );

export const isUnreachable = (causes?: Cause[]): boolean => outageIn(causes) !== undefined;

/** Case does not count, since some servers look a tool up without it. */
export function names(pattern: string, name: string): boolean {
  return globMatches(foldKey(pattern), foldKey(name));
}

const firstsIn = memoize((_: PastAction[]) => new Map<string, PastAction | undefined>());

export function firstOf({ done }: History, pattern: string): PastAction | undefined {
  if (done.length === 0) return undefined;
  const firsts = firstsIn(done);
  if (!firsts.has(pattern))
    firsts.set(
      pattern,
      done.find(({ name }) => names(pattern, name)),
    );
  return firsts.get(pattern);
}

/** Whether conditions could come out otherwise than for a sandbox that has done nothing. */
export const isEventful = (history?: History): history is History =>
  history !== undefined && (history.done.length > 0 || history.doubt !== undefined);

export function mergeCauses(...lists: (Cause[] | undefined)[]): Cause[] | undefined {
  const causes = new Map(lists.flatMap((list) => list ?? []).map(({ what, at }) => [`${at} ${what}`, { what, at }]));
  return causes.size > 0 ? [...causes.values()].sort((one, other) => one.at - other.at) : undefined;
}

/** Why some of these patterns are not false. */
export const causesOf = (history: History, patterns: string[]): Cause[] | undefined =>
  mergeCauses(patterns.flatMap((pattern) => firstOf(history, pattern) ?? history.doubt ?? []));

const HALF_A_DAY_MS = 12 * 60 * 60_000;
const MAX_CAUSES = 3;

/** In this machine's time zone, which on a cluster is UTC. */
export function formatTime(at: number): string {
  const offset = new Date(at).getTimezoneOffset();
  const local = new Date(at - offset * 60_000).toISOString();
  const day = Date.now() - at > HALF_A_DAY_MS ? ` on ${local.slice(0, 10)}` : "";
  return `${local.slice(11, 16)}${offset === 0 ? " UTC" : ""}${day}`;
}

/** Such as "this agent read Gmail at 14:02". */
export function describeCauses(causes: Cause[]): string {
  const each = new Set(causes.map(({ what, at }) => (at === ASSUMED ? what : `${what} at ${formatTime(at)}`)));
  return `this agent ${[...each].slice(-MAX_CAUSES).join(" and ")}`;
}

export const askedBecause = (causes: Cause[]): string => `This is asked because ${describeCauses(causes)}.`;
