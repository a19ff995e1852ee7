import { createCipheriv, createDecipheriv, createHmac, hkdfSync, randomBytes } from "node:crypto";
import type { Generated } from "kysely";
import type { Database } from "./database.ts";

export interface EncryptionKeyTable {
  only_row: Generated<boolean>;
  id: string;
}

// A sealed value is: key id, nonce, tag, ciphertext.
const ID_BYTES = 8;
const NONCE_BYTES = 12;
const TAG_BYTES = 16;
const TAG_START = ID_BYTES + NONCE_BYTES;
const TEXT_START = TAG_START + TAG_BYTES;

/** 32 random bytes in base64. */
export function generateKey(): string {
  return randomBytes(32).toString("base64");
}

export class Keyring {
  /** Names the key and reveals nothing of it. */
  readonly id: string;
  readonly #cipherKey: Buffer;
  readonly #digestKey: Buffer;

  constructor(key: string) {
    if (!/^[A-Za-z0-9+/]{43}=$/.test(key.trim()))
      throw new Error("The encryption key must be 32 bytes in base64, as from `openssl rand -base64 32`.");
    const derive = (purpose: string, bytes: number): Buffer =>
      Buffer.from(hkdfSync("sha256", Buffer.from(key.trim(), "base64"), "", `tidegate ${purpose}`, bytes));
    this.id = derive("id", ID_BYTES).toString("hex");
    this.#cipherKey = derive("cipher", 32);
    this.#digestKey = derive("digest", 32);
  }

  /** Encrypts a value as JSON. `row`, such as "approvals/ID", binds it: copied to another row, it does not open. */
  seal(value: unknown, row: string): Buffer {
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv("aes-256-gcm", this.#cipherKey, nonce).setAAD(Buffer.from(row));
    const text = Buffer.concat([cipher.update(JSON.stringify(value)), cipher.final()]);
    return Buffer.concat([Buffer.from(this.id, "hex"), nonce, cipher.getAuthTag(), text]);
  }

  open<T>(sealed: Uint8Array, row: string): T {
    const id = Buffer.from(sealed.subarray(0, ID_BYTES)).toString("hex");
    if (id !== this.id) throw new Error(`${row} was encrypted under key ${id}, and this is key ${this.id}.`);
    try {
      const nonce = sealed.subarray(ID_BYTES, TAG_START);
      const decipher = createDecipheriv("aes-256-gcm", this.#cipherKey, nonce, { authTagLength: TAG_BYTES });
      decipher.setAAD(Buffer.from(row)).setAuthTag(sealed.subarray(TAG_START, TEXT_START));
      return JSON.parse(Buffer.concat([decipher.update(sealed.subarray(TEXT_START)), decipher.final()]).toString());
    } catch {
      throw new Error(`${row} does not decrypt: it was altered, or copied from another row.`);
    }
  }

  /** Equal for equal JSON. It is keyed, so a reader of the database cannot test guesses against it. */
  digest(value: unknown): string {
    return createHmac("sha256", this.#digestKey).update(JSON.stringify(value)).digest("base64url");
  }
}

export async function isKeyBound(db: Database): Promise<boolean> {
  return (await db.selectFrom("encryption_key").select("id").executeTakeFirst()) !== undefined;
}

/** Ties a new database to the key, and refuses a database that was written under another. */
export async function bindKey(db: Database, keyring: Keyring): Promise<void> {
  await db
    .insertInto("encryption_key")
    .values({ id: keyring.id })
    .onConflict((conflict) => conflict.doNothing())
    .execute();
  const { id } = await db.selectFrom("encryption_key").select("id").executeTakeFirstOrThrow();
  if (id !== keyring.id)
    throw new Error(
      `The database was written under encryption key ${id}, but this is key ${keyring.id}. ` +
        "Restore the original key, or start with an empty database.",
    );
}
