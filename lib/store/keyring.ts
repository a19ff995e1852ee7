import { createCipheriv, createDecipheriv, createHmac, hkdfSync, randomBytes } from "node:crypto";
import type { Database } from "./database.ts";

const DIGEST_ROW = "encryption_key/true";

// A sealed value is: key id, nonce, tag, ciphertext.
export const ID_BYTES = 8;
const NONCE_BYTES = 12;
const TAG_BYTES = 16;
const TAG_START = ID_BYTES + NONCE_BYTES;
const TEXT_START = TAG_START + TAG_BYTES;

/** 32 random bytes in base64. */
export function generateKey(): string {
  return randomBytes(32).toString("base64");
}

function derive(key: string, purpose: string, bytes: number): Buffer {
  return Buffer.from(hkdfSync("sha256", Buffer.from(key, "base64"), "", `tidegate ${purpose}`, bytes));
}

/** A key's id names it and reveals nothing of it. */
export class Keyring {
  /** The key that seals. */
  id: string;
  /** The key that should: the first of those that were given last. */
  wanted = "";
  readonly #keys = new Map<string, Buffer>();
  #digestKey: Buffer;

  constructor(keys: string) {
    this.#digestKey = derive(this.load(keys), "digest", 32);
    this.id = this.wanted;
  }

  /** Takes in one key or several, newest first, and returns the newest. A running process never forgets a key. */
  load(text: string): string {
    const keys = text.trim().split(/[\s,]+/);
    if (!keys.every((key) => /^[A-Za-z0-9+/]{43}=$/.test(key))) {
      throw new Error(
        "The encryption key must be 32 bytes in base64, as from `openssl rand -base64 32`. Put commas between several.",
      );
    }
    for (const key of keys.toReversed()) {
      this.wanted = derive(key, "id", ID_BYTES).toString("hex");
      this.#keys.set(this.wanted, derive(key, "cipher", 32));
    }
    return keys[0] ?? "";
  }

  holds(id: string): boolean {
    return this.#keys.has(id);
  }

  #key(id: string, row: string): Buffer {
    const key = this.#keys.get(id);
    if (!key) throw new Error(`${row} was encrypted under key ${id}, and this is key ${this.id}.`);
    return key;
  }

  /** Encrypts a value as JSON. `row`, such as "approvals/ID", binds it: copied to another row, it does not open. */
  seal(value: unknown, row: string): Buffer {
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv("aes-256-gcm", this.#key(this.id, row), nonce).setAAD(Buffer.from(row));
    const text = Buffer.concat([cipher.update(JSON.stringify(value)), cipher.final()]);
    return Buffer.concat([Buffer.from(this.id, "hex"), nonce, cipher.getAuthTag(), text]);
  }

  open<T>(sealed: Uint8Array, row: string): T {
    const key = this.#key(Buffer.from(sealed.subarray(0, ID_BYTES)).toString("hex"), row);
    try {
      const nonce = sealed.subarray(ID_BYTES, TAG_START);
      const decipher = createDecipheriv("aes-256-gcm", key, nonce, { authTagLength: TAG_BYTES });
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

  sealDigestKey(): Buffer {
    return this.seal(this.#digestKey.toString("base64"), DIGEST_ROW);
  }

  adoptDigestKey(sealed: Uint8Array): void {
    this.#digestKey = Buffer.from(this.open<string>(sealed, DIGEST_ROW), "base64");
  }
}

export async function isKeyBound(db: Database): Promise<boolean> {
  return (await db.selectFrom("encryption_key").select("id").executeTakeFirst()) !== undefined;
}

/** Ties a new database to the key, and refuses a database that needs another. */
export async function bindKey(db: Database, keyring: Keyring): Promise<void> {
  const digestKey = keyring.sealDigestKey();
  await db
    .insertInto("encryption_key")
    .values({ id: keyring.id, digest_key: digestKey })
    .onConflict((conflict) => conflict.doNothing())
    .execute();
  const { id, retiring, digest_key } = await db.selectFrom("encryption_key").selectAll().executeTakeFirstOrThrow();
  if (!keyring.holds(id))
    throw new Error(
      `The database was written under encryption key ${id}, but this is key ${keyring.id}. ` +
        "Restore the original key, or start with an empty database. To rotate, keep the old key after the new one.",
    );
  const needed = retiring.find((any) => !keyring.holds(any));
  if (needed)
    throw new Error(
      `Some rows are still under the earlier encryption key ${needed}. ` +
        "Put it back after the new key, and keep it there until the log says key_rotated.",
    );
  keyring.id = id;
  keyring.adoptDigestKey(digest_key);
}
