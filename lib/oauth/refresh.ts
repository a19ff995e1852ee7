// A rotating refresh token works once, so one replica at a time may spend it: the one that holds the row's lease.
// It extends the lease until the new token is saved, so only a replica that is gone or cut off loses it.
// No connection to the database is held while the provider is asked.
import { randomUUID } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import { sql } from "kysely";
import { formatTarget } from "../approvals/approval.ts";
import { startLoop } from "../async/loop.ts";
import { hasExpired, isDue, lifetime, type OAuthGrant, type UserCredential } from "../credentials/credential.ts";
import { CredentialCache, type Held } from "../credentials/credential-cache.ts";
import { NO_LEASE, swapCredential } from "../credentials/stored-credentials.ts";
import { fromNow } from "../store/database.ts";
import { DatabaseDown } from "../store/database-down.ts";
import type { Store } from "../store/store.ts";
import type { Connectable } from "./connectable.ts";
import { CALL_TIMEOUT_MS, ProviderError } from "./provider-fetch.ts";
import { type Failure, SingleFlight } from "./single-flight.ts";
import { endsGrant, FlawedAnswer, requestTokens } from "./token.ts";

const LEASE_MS = 2 * CALL_TIMEOUT_MS;
const EXTEND_MS = 1000;
/** A replica that must stop tries for at least this long to save its tokens. */
const CLOSING_MS = 3000;
const POLL_MS = 100;
/** A longer poll is a stall of the database or of this process, which may have held up the lease's holder too. */
const STALL_MS = 1000;
const RETRY_MS = 500;

export interface Renewal extends Pick<Connectable, "owner" | "oauth" | "fetch"> {
  namespace: string;
  held: Held;
  credential: UserCredential & { grant: OAuthGrant };
}

/** A token with no refresh token is used to its last moment, and then ends its connection. */
export function needsRefresh(grant: OAuthGrant, { rejected }: Held): boolean {
  return grant.refreshToken ? isDue(grant, rejected) : hasExpired(grant);
}

/** A data plane's side of users' credentials. */
export class UserTokens {
  readonly cache: CredentialCache;
  readonly #store: Store;
  readonly #singleFlight = new SingleFlight();
  readonly #saving = new Set<Promise<void>>();
  #closing = false;
  #giveUpAt = Infinity;

  constructor(store: Store) {
    this.#store = store;
    this.cache = new CredentialCache(store);
  }

  /** Without a failure, the cache now holds the token to use. */
  refresh(renewal: Renewal): Promise<Failure | undefined> {
    const { held, credential } = renewal;
    return this.#singleFlight.join(
      `${held.row.revision} ${held.row.owner}`,
      () => !hasExpired(credential.grant),
      () =>
        this.#underLease(renewal).catch((error: Error) => {
          this.#log(renewal, "token_refresh_failed", error.message);
          return { ended: false, why: error instanceof ProviderError ? error.message : "the gate's database failed" };
        }),
    );
  }

  /** Call it after the drain: a token that has been refreshed but not saved would cost its user the connection. */
  async close(patienceMs = 0): Promise<void> {
    this.#closing = true;
    this.#giveUpAt = performance.now() + Math.max(patienceMs, CLOSING_MS);
    await this.#singleFlight.landed();
    await Promise.all(this.#saving);
  }

  async #underLease(renewal: Renewal): Promise<Failure | undefined> {
    const { db } = this.#store;
    const { owner: key, revision } = renewal.held.row;
    const lease = randomUUID();
    const row = db.updateTable("user_credentials").where("owner", "=", key).where("revision", "=", revision);
    const own = row.where("lease", "=", lease);
    const term = { lease, lease_until: fromNow(LEASE_MS) };
    const extend = (): Promise<unknown> => own.set(term).execute();
    const release = (): Promise<unknown> => own.set(NO_LEASE).execute();
    for (let watchedMs = 0; watchedMs < LEASE_MS + 2 * STALL_MS && !this.#closing; ) {
      // A lease also runs out while nobody can reach the database. Its holder is gone only if it has not extended it
      // for a whole term in which the database has answered.
      const abandoned = watchedMs >= LEASE_MS ? sql`lease_until < now()` : sql`false`;
      const askedAt = performance.now();
      let held = false;
      try {
        const free = row.where(sql<boolean>`(lease is null or ${abandoned})`);
        held = (await free.set(term).returning("lease").executeTakeFirst()) !== undefined;
        if (held) {
          // After a long pause of this process, another may have spent the token, and a second use can revoke the grant.
          if (performance.now() - askedAt < LEASE_MS - CALL_TIMEOUT_MS)
            return await this.#holding(extend, () => this.#spend(renewal));
          await release();
        }
      } catch (error) {
        // Also if the answer to the lease itself was lost. Otherwise nobody could refresh until it ran out.
        if (!(error instanceof DatabaseDown) || error.sent || held) await release().catch(() => this.#insist(release));
        throw error;
      }
      const now = await db.selectFrom("user_credentials").selectAll().where("owner", "=", key).executeTakeFirst();
      if (now) this.cache.take(now);
      if (!now?.credential) return { ended: true, why: "it has been disconnected" };
      if (now.revision !== revision) return undefined;
      await delay(POLL_MS);
      watchedMs += Math.min(performance.now() - askedAt, STALL_MS);
    }
    throw new ProviderError("another replica's refresh has not finished");
  }

  /** Extends a lease during `work`, and until the writes that are left in the background have been made. */
  async #holding<T>(extend: () => Promise<unknown>, work: () => Promise<T>): Promise<T> {
    const extensions = startLoop(extend, { everyMs: EXTEND_MS });
    try {
      return await work();
    } finally {
      void Promise.all(this.#saving).then(extensions.stop);
    }
  }

  async #spend(renewal: Renewal): Promise<Failure | undefined> {
    const { credential, oauth, fetch } = renewal;
    const { grant } = credential;
    const endpoint = { ...oauth, ...grant.discovered };
    if (!grant.refreshToken)
      return this.#end(renewal, "its token has expired, and the provider gave no way to renew it");
    try {
      const tokens = await requestTokens(fetch, endpoint, "refresh_token", { refresh_token: grant.refreshToken });
      const { refreshToken = grant.refreshToken, scopes = grant.scopes, issuedAt, expiresIn } = tokens;
      const { issuedTo, revokeUrl, discovered } = grant;
      await this.#save(renewal, {
        destinations: credential.destinations,
        fields: { ...credential.fields, ...tokens.fields },
        grant: { issuedTo, revokeUrl, discovered, refreshToken, scopes, ...lifetime(issuedAt, expiresIn, true) },
      });
      this.#log(renewal, "token_refreshed");
      return undefined;
    } catch (error) {
      if (!(error instanceof ProviderError)) throw error;
      if (error instanceof FlawedAnswer) {
        await this.#save(renewal, { ...credential, grant: { ...grant, refreshToken: error.refreshToken } });
        this.#log(renewal, "token_refresh_failed", error.message);
        return { ended: false, why: error.message };
      }
      // An admin can mend a configured client, but not one that Tidegate registered and the server has forgotten.
      const forgotten = error.code === "invalid_client" && grant.discovered?.client !== undefined;
      if (forgotten || endsGrant(endpoint, error.code)) return this.#end(renewal, error.message);
      throw error;
    }
  }

  async #end(renewal: Renewal, why: string): Promise<Failure | undefined> {
    const row = await swapCredential(this.#store, renewal.owner, Number(renewal.held.row.revision), {
      endedBecause: why,
    });
    if (row) this.cache.take(row);
    // The user has connected anew meanwhile.
    if (row?.credential) return undefined;
    this.#log(renewal, "app_disconnected", why);
    return { ended: true, why };
  }

  /** The provider has spent the old refresh token, so the new one is used at once, and saved however long that takes. */
  async #save(renewal: Renewal, credential: UserCredential): Promise<void> {
    const { owner, held } = renewal;
    for (const copy of [held, this.cache.get(owner)]) {
      if (copy?.row.revision === held.row.revision) Object.assign(copy, { credential, unsaved: true, rejected: false });
    }
    const write = async (): Promise<void> => {
      const row = await swapCredential(this.#store, owner, Number(held.row.revision), credential);
      if (row) this.cache.take(row);
    };
    await write().catch(({ message }: Error) => {
      this.#log(renewal, "token_unsaved", message);
      this.#insist(write, () => this.#log(renewal, "token_lost", "the replica stopped before the database was back"));
    });
  }

  /** Repeats a write in the background until it succeeds or the replica must stop. */
  #insist(write: () => Promise<unknown>, gaveUp?: () => void): void {
    const retry = async (): Promise<void> => {
      for (; performance.now() < this.#giveUpAt; await delay(RETRY_MS)) {
        const [{ status }] = await Promise.allSettled([write()]);
        if (status === "fulfilled") return;
      }
      gaveUp?.();
    };
    const saving = retry().finally(() => this.#saving.delete(saving));
    this.#saving.add(saving);
  }

  #log({ namespace, owner }: Renewal, event: string, reason?: string): void {
    const line = { event, namespace, user: owner.user, target: formatTarget(owner.target), reason };
    this.#store.log[reason ? "warn" : "info"](line);
  }
}
