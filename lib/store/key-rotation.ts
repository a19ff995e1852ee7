// A rotation has three steps, each taken when every running process is ready for it: all hold the new key, so it
// becomes the database's; all seal under it, so the rows are sealed again; none is left, so the old key may go.
import { randomUUID } from "node:crypto";
import { type RawBuilder, sql } from "kysely";
import { startLoop } from "../async/loop.ts";
import { fromNow, NOW } from "./database.ts";
import { schemaState } from "./migrate.ts";
import { reseal } from "./reseal.ts";
import type { Store } from "./store.ts";

const STEP_MS = 2000;
/** A process that has been silent for this long is not waited for. If it comes back, it reopens the rotation. */
const SILENT_MS = 30_000;

function allAgree(column: "wanted" | "writing", id: string): RawBuilder<boolean> {
  return sql`not exists (select from key_holders where ${sql.ref(column)} <> ${id} and seen_at > ${fromNow(-SILENT_MS)})`;
}

/** Reports this process's keys, and takes the next step of a rotation if one is due. */
export async function stepRotation(store: Store, process: string, signal: AbortSignal): Promise<void> {
  const { db, keyring, log } = store;
  const { id: writing, wanted } = keyring;
  const report = { wanted, writing, seen_at: NOW };
  await db
    .insertInto("key_holders")
    .values({ process, ...report })
    .onConflict((conflict) => conflict.column("process").doUpdateSet(report))
    .execute();
  const { id, retiring, settled } = await db
    .selectFrom("encryption_key")
    .select(["id", "retiring", allAgree("writing", writing).as("settled")])
    .executeTakeFirstOrThrow();
  const state = db.updateTable("encryption_key").where("id", "=", id).returning("id");
  const missing = [id, ...retiring].find((any) => !keyring.holds(any));

  if (writing !== id) {
    await state.set({ retiring: sql`array_append(array_remove(retiring, ${writing}), ${writing})` }).execute();
    // The others hear of it only at the next step, by when whatever was sealed before has been written.
    if (keyring.holds(id)) keyring.id = id;
  }
  if (missing) throw new Error(`The database needs encryption key ${missing}, which this process was not given.`);
  if (writing !== id) return;

  if (wanted !== id) {
    const [begun] = await state
      .set({ id: wanted, retiring: sql`array_append(array_remove(retiring, ${wanted}), id)` })
      .where(allAgree("wanted", wanted))
      .execute();
    if (begun) log.info({ event: "key_rotating", key: wanted }, "Moving to the new encryption key; keep the old one.");
  } else if (retiring.length > 0 && settled && (await reseal(store, signal)) === 0) {
    if ((await schemaState(db)).ahead)
      throw new Error("Only the release that migrated the database knows every sealed row, so keep the old key.");
    const [ended] = await state
      .set({ retiring: [] })
      .where(sql<boolean>`retiring = ${retiring}::text[]`)
      .where(allAgree("writing", id))
      .execute();
    if (ended) log.info({ event: "key_rotated", key: id, retired: retiring }, "No row needs an earlier key any more.");
  }
}

/** Every process that seals runs this, after `bindKey`. Returns the function that stops it. */
export function tendKeys(store: Store): () => Promise<void> {
  const process = randomUUID();
  const loop = startLoop((signal) => stepRotation(store, process, signal), {
    everyMs: STEP_MS,
    atOnce: true,
    failed({ message: reason }, previous) {
      if (reason !== previous?.message) store.log.warn({ event: "key_check_failed", reason });
    },
  });
  return async () => {
    await loop.stop();
    const gone = sql<boolean>`process = ${process} or seen_at < ${fromNow(-SILENT_MS)}`;
    const deleted = store.db.deleteFrom("key_holders").where(gone).execute();
    // A record that cannot be deleted goes stale by itself.
    await deleted.catch(() => {});
  };
}
