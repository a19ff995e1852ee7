// A large body is kept whole for as long as its approval is pending, so that an approver can see all that would be sent.
import { sql } from "kysely";
import type { Database } from "../store/database.ts";
import type { Keyring } from "../store/keyring.ts";

/** Small enough to encrypt without holding up other requests. */
const PART_BYTES = 512 * 1024;

export async function keepBody(db: Database, keyring: Keyring, id: string, body: Uint8Array): Promise<void> {
  for (let part = 0; part * PART_BYTES < body.length; part++) {
    const text = Buffer.from(body.subarray(part * PART_BYTES, (part + 1) * PART_BYTES)).toString("base64");
    const content = keyring.seal(text, `approval_bodies/${id}/${part}`);
    await db
      .insertInto("approval_bodies")
      .values({ id: `${id}/${part}`, approval_id: id, content })
      .execute();
  }
}

/** Undefined unless all `bytes` of it are still there. */
export async function readBody(db: Database, keyring: Keyring, id: string, bytes: number): Promise<Buffer | undefined> {
  const parts: Buffer[] = [];
  for (let part = 0; part * PART_BYTES < bytes; part++) {
    const row = await db
      .selectFrom("approval_bodies")
      .select("content")
      .where("id", "=", `${id}/${part}`)
      .executeTakeFirst();
    if (!row) return undefined;
    parts.push(Buffer.from(keyring.open<string>(row.content, `approval_bodies/${id}/${part}`), "base64"));
  }
  return Buffer.concat(parts);
}

export async function pruneBodies(db: Database): Promise<void> {
  await sql`
    delete from approval_bodies using approvals
    where approvals.id = approval_id and decision is not null`.execute(db);
}
