// Whether a target works for a user, going by the last request that their sandboxes made to it.
import { sql } from "kysely";
import { firstIdAt } from "../audit/rows.ts";
import type { TargetConfig } from "../policy/model/config.ts";
import type { Database } from "../store/database.ts";
import type { EgressRecord } from "../store/tables/audit.ts";

export const TROUBLES = ["unreachable", "no_token", "unauthorized"] as const;

export interface Trouble {
  at: string;
  /** The server does not answer; the provider gives no fresh token; or the server refuses the credential. */
  kind: (typeof TROUBLES)[number];
  /** An error's code, or the server's status. */
  detail: string;
}

export interface Attempt {
  time: Date;
  record: EgressRecord;
}

const RECENT = { rows: 2000, ms: 7 * 24 * 60 * 60_000 };
/** The server was there in these cases. */
const ANSWERED = ["unreadable_response", "policy_changed"];
/** What a proxy in front of it says of a server that has gone. */
const GONE = [502, 503, 504];

/** For each target and host, the user's last request that the gate tried to send. Newest first. */
export async function lastAttempts(db: Database, uid: string, user: string): Promise<Attempt[]> {
  const place = sql`record ->> 'targetKind', record ->> 'target', record ->> 'host', record ->> 'port'`;
  const { rows } = await sql<Attempt>`
    select time, record from (
      select distinct on (${place}) id, time, record from (
        select id, time, record from audit
        where namespace_uid = ${uid} and record ->> 'user' = ${user} and id >= ${firstIdAt(new Date(Date.now() - RECENT.ms))}
        order by id desc limit ${RECENT.rows}) recent
      where record ->> 'reason' in ('allowed', 'approved', 'upstream_error') or record ->> 'detail' = 'token_unavailable'
      order by ${place}, id desc) last
    order by id desc`.execute(db);
  return rows;
}

function causeOf({ reason, detail = "failed", status = 0, injected }: EgressRecord): Omit<Trouble, "at"> | undefined {
  if (detail === "token_unavailable") return { kind: "no_token", detail };
  if (reason === "upstream_error") return ANSWERED.includes(detail) ? undefined : { kind: "unreachable", detail };
  if (GONE.includes(status)) return { kind: "unreachable", detail: `${status}` };
  return status === 401 && injected ? { kind: "unauthorized", detail: `${status}` } : undefined;
}

/** What went wrong with a credential says nothing of one that was connected later. */
export function troubleOf(target: TargetConfig, attempts: Attempt[], connectedAt: string | null): Trouble | null {
  // A name that does not resolve fails before the request has a target.
  const last = attempts.find(({ record: { targetKind, owner, target: decider, host, port } }) =>
    decider === undefined
      ? target.urls.some((url) => url.host === host && url.port === port)
      : owner === target.name || (!owner && decider === target.name && targetKind === target.kind),
  );
  const cause = last && causeOf(last.record);
  if (!cause) return null;
  const at = last.time.toISOString();
  return cause.kind !== "unreachable" && connectedAt && connectedAt > at ? null : { at, ...cause };
}
