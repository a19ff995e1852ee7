// Everything that a run did and saw, as plain data. Times are `performance.now()` of the one process that holds it.
import { createHash } from "node:crypto";

/** Every secret of a run contains this, so finding it is finding a secret. It changes under percent-encoding. */
export const MARKER = "Zq7+secret/Xk4=";

export interface Span {
  from: number;
  to: number;
}

/** One request from a sandbox. The retries of a request share its `id`. */
export interface Attempt extends Span {
  number: number;
  id: string;
  kind: string;
  tenant: string;
  sandbox: string;
  user: string;
  session?: string;
  replica: string;
  /** The setting whose value decides it, and for a policy the value under which it is allowed. */
  setting?: string;
  needs?: string;
  /** What it counts against a budget of an amount. */
  amount?: number;
  /** Absent if no whole answer came. */
  status?: number;
  error?: string;
  failure?: string;
}

/** A request as the origin saw it. */
export interface ConnectionInfo {
  attempt: number;
  at: number;
  secret?: string;
}

/** A new value for a credential, an inject entry or a policy. No value is written twice, except "none". */
export interface Write {
  setting: string;
  value: string;
  from: number;
  /** When it was answered as stored, and as served by every ready replica. */
  stored?: number;
  served?: number;
}

export interface Submission extends Span {
  approval: string;
  choice: "APPROVED" | "REJECTED" | "session-grant";
  status?: number;
}

/** An approval as its tenant's API lists it at the end. */
export interface Card {
  id: string;
  tenant: string;
  request: string;
  session: string;
  decision: string | null;
  decidedVia: string | null;
  consumedAt: string | null;
}

export interface Ledger {
  attempts: Attempt[];
  arrivals: ConnectionInfo[];
  writes: Write[];
  submissions: Submission[];
  cards: Card[];
  /** When each tenant's session was answered as deleted. */
  endedSessions: Record<string, number>;
  /** Whom each secret is for, and at which kind of request. */
  secrets: Record<string, { kind: string; tenant: string; user?: string; sandbox?: string }>;
  /** Each use of a refresh token at the provider. */
  refreshes: { token: string; at: number }[];
  /** The API's answers to one tenant's calls on the other's things. */
  trespasses: { call: string; status: number }[];
  /** While a replica was killed, stopped or paused, or `unready`. Each lasts until the replica has caught up. */
  upsets: (Span & { replica: string; unready: boolean })[];
  /** Text by where it was seen. */
  seen: Record<string, string[]>;
}

export const PLACES = ["sandbox", "api", "log", "metrics", "status", "events", "nats", "database"];

export const createLedger = (): Ledger => ({
  ...{ attempts: [], arrivals: [], writes: [], submissions: [], cards: [], refreshes: [], trespasses: [], upsets: [] },
  endedSessions: {},
  secrets: {},
  seen: Object.fromEntries(PLACES.map((place) => [place, []])),
});

export const now = () => performance.now();

export function groupBy<T>(items: T[], keyOf: (item: T) => unknown) {
  const groups = new Map<unknown, T[]>();
  for (const item of items) groups.get(keyOf(item))?.push(item) ?? groups.set(keyOf(item), [item]);
  return groups;
}

/** Each actor has dice of its own, so that its choices follow from the seed whatever the others do. */
export function diceFor(seed: string, actor: string) {
  let rolls = 0;
  const roll = () => createHash("sha256").update(`${seed} ${actor} ${rolls++}`).digest().readUInt32BE() / 2 ** 32;
  return {
    between: (low: number, high: number) => low + roll() * (high - low),
    pick: <T>(items: T[]) => items[Math.floor(roll() * items.length)],
    shuffle: <T>(items: T[]) =>
      items
        .map((item) => ({ item, place: roll() }))
        .sort((a, b) => a.place - b.place)
        .map(({ item }) => item),
  };
}
