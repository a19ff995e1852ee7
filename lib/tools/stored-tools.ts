import type { Database } from "../store/database.ts";
import { acknowledged, type Follower, revise, rowsSince } from "../store/revisions.ts";
import type { Store } from "../store/store.ts";
import { type KnownTools, knownFromJson, knownToJson, type Texts } from "./known.ts";
import type { Edit, ToolMemory } from "./memory.ts";

interface Held {
  known: KnownTools;
  revision: number;
  confirmed?: boolean;
}

type Namespaces = Map<string, Map<string, Held>>;

function hold(namespaces: Namespaces, uid: string, owner: string, held: Held): void {
  const owners = namespaces.get(uid) ?? new Map<string, Held>();
  if ((owners.get(owner)?.revision ?? 0) < held.revision) namespaces.set(uid, owners.set(owner, held));
}

const rowOf = (db: Database, uid: string, owner: string) =>
  db.selectFrom("mcp_tools").where("namespace_uid", "=", uid).where("owner", "=", owner);

/** The table of tools. A replica that follows it holds their digests, and reads a definition only for a card. */
export class StoredTools implements ToolMemory, Follower {
  readonly #store: Store;
  #namespaces: Namespaces = new Map();

  constructor(store: Store) {
    this.#store = store;
  }

  get(uid: string, owner: string): KnownTools | undefined {
    return this.#namespaces.get(uid)?.get(owner)?.known;
  }

  async texts(uid: string, owner: string): Promise<Texts> {
    const row = await rowOf(this.#store.db, uid, owner).select("texts").executeTakeFirst();
    return JSON.parse(row?.texts ?? "{}");
  }

  async update(uid: string, owner: string, edit: Edit): Promise<void> {
    const held = await revise(this.#store, async (db, revision): Promise<Held | undefined> => {
      const row = await rowOf(db, uid, owner).selectAll().executeTakeFirst();
      const before = row && { known: knownFromJson(row.known), texts: JSON.parse(row.texts) };
      const after = edit(before);
      if (!after) return before && { known: before.known, revision: Number(row.revision) };
      const values = { known: knownToJson(after.known), texts: JSON.stringify(after.texts), revision };
      await db
        .insertInto("mcp_tools")
        .values({ namespace_uid: uid, owner, ...values })
        .onConflict((conflict) => conflict.columns(["namespace_uid", "owner"]).doUpdateSet(values))
        .execute();
      return { known: after.known, revision };
    });
    if (held) hold(this.#namespaces, uid, owner, held);
  }

  async confirm(uid: string, owner: string): Promise<boolean> {
    const held = this.#namespaces.get(uid)?.get(owner);
    if (held && !held.confirmed) held.confirmed = await acknowledged(this.#store.db, held.revision);
    return held?.confirmed !== false;
  }

  async catchUp(firstRevision?: number): Promise<void> {
    const namespaces: Namespaces = firstRevision === undefined ? new Map() : this.#namespaces;
    const query = this.#store.db.selectFrom("mcp_tools").select(["namespace_uid", "owner", "known", "revision"]);
    for await (const { namespace_uid, owner, known, revision } of rowsSince(query, firstRevision))
      hold(namespaces, namespace_uid, owner, { known: knownFromJson(known), revision: Number(revision) });
    this.#namespaces = namespaces;
  }
}
