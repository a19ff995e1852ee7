// One-time links and browser sessions. They are rows, so every replica knows them, and a row holds only a secret's digest.

import { randomBytes } from "node:crypto";
import { type RawBuilder, sql } from "kysely";
import { fromNow, NOW, type Row } from "../store/database.ts";
import type { Store } from "../store/store.ts";

export type Identity =
  | { via: "oidc"; name: string; groups: string[] }
  /** One namespace vouches for this name, so it counts in no other. */
  | { via: "link"; name: string; namespace: string; namespaceUid: string }
  /** Whoever the token is, for as long as it is valid. Its `party` keeps only its newest links and sessions. */
  | { via: "token"; token: string; party?: string };

type Kind = Row<"sign_ins">["kind"];

export const LIFETIME_MS = { link: 15 * 60_000, session: 12 * 60 * 60_000 };
/**
 * @limit api :: Links, and console sessions, that one party's tokens have made :: {TOKEN_ROWS} each, over all replicas
 * :: The oldest ends
 */
export const TOKEN_ROWS = 1000;

export async function issue(
  { db, keyring }: Store,
  kind: Kind,
  identity: Identity,
): Promise<{ secret: string; expiresAt: Date }> {
  await db.deleteFrom("sign_ins").where("expires_at", "<=", NOW).execute();
  const party = identity.via === "token" ? identity.party : undefined;
  if (party) {
    await sql`
      delete from sign_ins where digest in (
        select digest from sign_ins where namespace_uid is null and user_name = ${party} and kind = ${kind}
        order by expires_at desc offset ${TOKEN_ROWS - 1})`.execute(db);
  }
  const secret = randomBytes(32).toString("base64url");
  const digest = keyring.digest([kind, secret]);
  const { expires_at } = await db
    .insertInto("sign_ins")
    .values({
      digest,
      kind,
      user_name: party,
      ...(identity.via === "link" && { namespace_uid: identity.namespaceUid, user_name: identity.name }),
      identity: keyring.seal(identity, `sign_ins/${digest}`),
      expires_at: fromNow(LIFETIME_MS[kind]),
    })
    .returning("expires_at")
    .executeTakeFirstOrThrow();
  return { secret, expiresAt: expires_at };
}

const unexpired = (digest: string): RawBuilder<boolean> => sql`digest = ${digest} and expires_at > now()`;

export async function lookUp({ db, keyring }: Store, kind: Kind, secret: string): Promise<Identity | undefined> {
  const digest = keyring.digest([kind, secret]);
  const row = await db.selectFrom("sign_ins").select("identity").where(unexpired(digest)).executeTakeFirst();
  return row && keyring.open<Identity>(row.identity, `sign_ins/${digest}`);
}

/** Ends a link or a session. Of any number of racing calls, one gets the identity. */
export async function useUp({ db, keyring }: Store, kind: Kind, secret: string): Promise<Identity | undefined> {
  const digest = keyring.digest([kind, secret]);
  const row = await db.deleteFrom("sign_ins").where(unexpired(digest)).returning("identity").executeTakeFirst();
  return row && keyring.open<Identity>(row.identity, `sign_ins/${digest}`);
}

/** The secret is in the fragment, which is sent to no server: a preview that fetches the link learns and spends nothing. */
export async function issueLink(
  store: Store,
  origin: string,
  identity: Identity,
): Promise<{ url: string; expiresAt: string }> {
  const { secret, expiresAt } = await issue(store, "link", identity);
  return { url: `${origin}/sign-in#${secret}`, expiresAt: expiresAt.toISOString() };
}
