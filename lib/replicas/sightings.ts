// Each replica learns of pods from a watch of its own. A row here asks all of them whether they have seen one yet.
import { createHash, randomUUID } from "node:crypto";
import { sql } from "kysely";
import type { Sandbox } from "../sandbox/sandbox.ts";
import type { SandboxIndex } from "../sandbox/sandbox-index.ts";
import { fromNow } from "../store/database.ts";
import { everyReplica, poll, type ReadyReplicas } from "../store/revisions.ts";
import type { Store } from "../store/store.ts";

const TOPIC = "sighting";
/** Older rows were left by an asker that crashed. */
const LIFE_MS = 60_000;

function identityOf(pods: (Sandbox | undefined)[]): string {
  const identities = pods.map((pod) => pod && [pod.id, pod.user]);
  return createHash("sha256").update(JSON.stringify(identities)).digest("base64url");
}

/** Waits a moment for every ready replica to know these pods with this id and user, and says whether all do. */
export async function knownEverywhere({ db, bus }: Store, pods: Sandbox[], ready?: ReadyReplicas): Promise<boolean> {
  const id = randomUUID();
  const sighting = { id, pod_uids: pods.map(({ uid }) => uid), identity: identityOf(pods) };
  await db.insertInto("sightings").values(sighting).execute();
  bus.publish(TOPIC, "");
  const known = await everyReplica(db, ready, async () => {
    const row = await db.selectFrom("sightings").select("seen_by").where("id", "=", id).executeTakeFirstOrThrow();
    // Again, since a replica's watch may have caught up meanwhile.
    bus.publish(TOPIC, "");
    return row.seen_by;
  });
  await db
    .deleteFrom("sightings")
    .where((row) => row.or([row("id", "=", id), row("asked_at", "<", fromNow(-LIFE_MS))]))
    .execute();
  return known;
}

/** Answers for one replica. Returns what stops it. */
export function reportSightings(store: Store, replica: string, sandboxes: SandboxIndex): () => Promise<void> {
  const { db } = store;
  async function answer(): Promise<void> {
    const open = await db.selectFrom("sightings").selectAll().where(sql<boolean>`${replica} <> all(seen_by)`).execute();
    for (const { id, pod_uids, identity } of open) {
      if (identityOf(pod_uids.map((uid) => sandboxes.get(uid))) !== identity) continue;
      const seen_by = sql<string[]>`array_append(seen_by, ${replica})`;
      await db.updateTable("sightings").set({ seen_by }).where("id", "=", id).execute();
    }
  }
  // After a failure the asker hears no answer, and the revision's poll logs that the database is down.
  return poll(store, TOPIC, answer);
}
