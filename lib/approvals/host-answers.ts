// What people have said about hosts, in a replica's memory, so that only a session's first request waits on the database.
import { EventEmitter } from "node:events";
import { sql } from "kysely";
import { startLoop } from "../async/loop.ts";
import type { Store } from "../store/store.ts";
import type { HostAccess } from "./approval.ts";
import { formatTarget, HOST_ACCESS } from "./approval.ts";
import { LIVE } from "./grants.ts";
import type { Asker } from "./request.ts";
import { sessionOf } from "./sessions.ts";

/** So that what a revoked answer had let through ends within a second. */
const POLL_MS = 500;

export interface HostAnswer {
  access: HostAccess;
  /** The approval that was decided. */
  approval: string;
  reason?: string;
  /** The grant that it is kept as. */
  grant?: string;
  grantedBy?: string;
}

type Session = Pick<Asker, "sandboxUid" | "user" | "sessionTag">;

const keyOf = ({ sandboxUid, user, sessionTag }: Session, host: string, since?: number): string =>
  JSON.stringify([sandboxUid, user, sessionTag, host, since]);

/** It emits `change` with a sandbox's UID when an answer has ended. */
export class HostAnswers extends EventEmitter<{ change: [sandboxUid: string] }> {
  readonly #store: () => Store | undefined;
  readonly #known = new Map<string, HostAnswer & { grant: string; sandboxUid: string; until: number }>();
  readonly stop = startLoop(() => this.#forgetEnded(), { everyMs: POLL_MS }).stop;

  constructor(store: () => Store | undefined) {
    super();
    this.#store = store;
  }

  /** With `since`, a yes counts only if this sandbox asked for it after that time. A no always does. */
  get(session: Session, host: string, since?: number): HostAnswer | undefined {
    return this.#known.get(keyOf(session, host, since));
  }

  /** Says whether the session has an answer, which `get` then gives. */
  async load(asker: Asker, host: string, since?: number): Promise<boolean> {
    const store = this.#store();
    const session = store && (await sessionOf(store, asker));
    if (!store || !session) return false;
    const row = await store.db
      .selectFrom("grants")
      .leftJoin("approvals", "approvals.id", "grants.approval_id")
      .select(["grants.id", "grants.actions", "grants.approval_id", "grants.granted_by", "approvals.reason"])
      .select(sql<number>`extract(epoch from grants.expires_at - now())::float8 * 1000`.as("leftMs"))
      .where("grants.namespace_uid", "=", asker.namespaceUid)
      .where("grants.session_key", "=", session.key)
      .where("grants.target", "=", formatTarget({ kind: "Host", name: host }))
      .where(LIVE)
      .$if(since !== undefined, (query) =>
        query.where(sql<boolean>`(approvals.decision = 'REJECTED'
          or approvals.sandbox_uid = ${asker.sandboxUid} and approvals.created_at >= ${new Date(since ?? 0)})`),
      )
      .orderBy("grants.created_at", "desc")
      .executeTakeFirst();
    if (!row) return false;
    const access = (["all", "read"] as const).find((any) => row.actions.includes(HOST_ACCESS[any])) ?? "none";
    const answer = { access, approval: row.approval_id, reason: row.reason ?? undefined } as const;
    const { sandboxUid } = asker;
    this.#known.set(keyOf(asker, host, since), {
      ...answer,
      grant: row.id,
      grantedBy: row.granted_by,
      sandboxUid,
      until: Date.now() + row.leftMs,
    });
    return true;
  }

  /** While the database is down, an answer holds until its time is up. */
  async #forgetEnded(): Promise<void> {
    const known = [...this.#known];
    if (known.length === 0) return;
    const rows = await this.#store()
      ?.db.selectFrom("grants")
      .select("id")
      .where(sql<boolean>`id = any (${known.map(([, { grant }]) => grant)}::text[]) and ${LIVE}`)
      .execute()
      .catch(() => undefined);
    const live = rows && new Set(rows.map(({ id }) => id));
    for (const [key, answer] of known) {
      if (this.#known.get(key) !== answer || (live?.has(answer.grant) ?? answer.until > Date.now())) continue;
      this.#known.delete(key);
      this.emit("change", answer.sandboxUid);
    }
  }
}
