// How a budget is shared out. Pure: it is given a count and one replica's claim, and gives the next count.
import { added, downTo, latest, totalOf } from "./buckets.ts";
import { type Bucket, type Count, type LeaseRecord, sum } from "./count.ts";
import type { Round } from "./leases.ts";

/** A replica that has not answered a recall by then is taken for dead, and its piece for spent. */
const RECALL_MS = 3000;
/** Ahead of need, a replica gets at most this part of what is left. That is what its crash can cost. */
const AHEAD = 1 / 16;
/** When calls under way will have settled is not known. */
const SETTLE_MS = 5000;

export interface Claim {
  holder: string;
  limit: number;
  spanMs: number;
  termMs: number;
  /** All that it has spent, how much of that the database is known to have, and when it last spent. */
  spent: number;
  reported: number;
  spentAt: number;
  reserved: number;
  /** The buckets as it last saw them. */
  remembered: Bucket[];
  /** The amounts of the requests that wait, oldest first. */
  wanted: number[];
  /** What it has just been given for a request, and keeps even if that is recalled. */
  promised: number;
  /** How much more it would like. */
  ahead: number;
}

export interface Share {
  count: Count;
  expires: number;
  /** What the holder may spend or reserve. */
  free: number;
  /** What is neither spent nor reserved, as far as the replicas have reported. */
  left: number;
  /** What would be left if the calls under way came to nothing. */
  settled: number;
  /** An amount up to this may yet be had, when other replicas have answered. */
  hoped: number;
  /** When an amount that is not to be had will be. */
  roomAt(amount: number): number;
  /** Whether a recall was made or answered, or more was spent than the others' pieces leave. */
  announce: boolean;
}

export function share(count: Count, claim: Claim, { now, rewoundAt }: Round): Share {
  const { holder, limit, spanMs, spent, reserved } = claim;
  const { [holder]: own, ...rest } = count.leases;
  const unreported = spent - Math.max(own?.spent ?? 0, claim.reported);
  const report: Bucket[] = unreported > 0 ? [[Math.ceil(claim.spentAt + spanMs), unreported]] : [];
  const current = (all: Bucket[]): Bucket[] => all.filter(([until]) => until > now);
  const known = latest(current(count.buckets), current(claim.remembered), spanMs);
  const buckets = added([...known, ...current(report)], spanMs);
  // A piece may be spent until its lease runs out, so it counts for a span beyond that.
  const leases = Object.fromEntries(Object.entries(rest).filter(([, { expires }]) => expires + spanMs > now));
  const others = Object.values(leases);
  const room = Math.max(limit - totalOf(buckets) - sum(others.map(({ piece }) => piece)) - reserved, 0);

  const answers = ({ expires, recalled = now }: LeaseRecord): boolean => expires > now && now - recalled < RECALL_MS;
  const answering = others.filter(answers);
  const lost = others.filter((any) => !answers(any)).map(({ expires, piece }): Bucket => [expires + spanMs, piece]);
  const underWay = reserved + sum(answering.map((any) => any.reserved));
  const left = Math.max(limit - totalOf(buckets) - totalOf(lost) - underWay, 0);

  // After a rewind, the replicas that were running first put back what they remember.
  const unsettled = now < rewoundAt + RECALL_MS;
  const available = unsettled ? 0 : room;
  let needed = 0;
  for (const amount of claim.wanted) if (needed + amount <= available) needed += amount;
  needed = Math.max(needed, Math.min(claim.promised, available));
  const recalls = claim.wanted.some((amount) => amount > room && amount <= left);
  const scarce = recalls || own?.recalled !== undefined || answering.some((any) => any.recalled !== undefined);
  const free = needed + (scarce ? 0 : Math.min(claim.ahead, Math.floor((available - needed) * AHEAD)));

  const overdrawn = unreported > 0 && room === 0 && answering.some((any) => any.piece > any.reserved);
  let announce = overdrawn || (own?.recalled !== undefined && free + reserved < own.piece);
  for (const [other, lease] of recalls ? Object.entries(leases) : []) {
    if (!answers(lease) || lease.recalled !== undefined || lease.piece <= lease.reserved) continue;
    leases[other] = { ...lease, recalled: now };
    announce = true;
  }
  // A record that carries nothing stays until its holder knows that its report has arrived.
  if (free + reserved > 0 || spent > claim.reported) {
    const fresh = own && own.expires - now > claim.termMs * 0.7;
    leases[holder] = { expires: fresh ? own.expires : now + claim.termMs, piece: free + reserved, reserved, spent };
  }
  const ends = [...buckets.map(([until]) => until), ...Object.values(leases).map(({ expires }) => expires + spanMs)];
  return {
    count: { buckets, leases, marks: [] },
    expires: Math.max(now, ...ends),
    free,
    left,
    settled: limit - totalOf(buckets) - totalOf(lost),
    hoped: unsettled ? limit : left,
    roomAt: (amount) => downTo([...buckets, ...lost, [now + Math.min(SETTLE_MS, spanMs), underWay]], limit - amount),
    announce,
  };
}
