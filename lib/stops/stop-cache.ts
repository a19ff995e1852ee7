import { EventEmitter } from "node:events";
import { sql } from "kysely";
import type { Sandbox } from "../sandbox/sandbox.ts";
import type { Follower } from "../store/revisions.ts";
import type { Store } from "../store/store.ts";
import type { Subject } from "./stop.ts";
import { restoreStops, type StopRow } from "./stored-stops.ts";

type Held = Subject & Pick<StopRow, "namespace_uid">;

/** What is stopped in one namespace. */
interface Stopped {
  namespace: boolean;
  user: Set<string>;
  sandbox: Set<string>;
}

/** One replica's copy of the stops in force. It emits `change` when they have changed. */
export class StopCache extends EventEmitter<{ change: [] }> implements Follower {
  readonly #store: () => Store | undefined;
  readonly #rows = new Map<string, StopRow>();
  readonly #holds = new Set<Held>();
  #byNamespace = new Map<string, Stopped>();

  constructor(store: () => Store | undefined) {
    super();
    this.#store = store;
  }

  get size(): number {
    return this.#rows.size;
  }

  /** Whether a stop covers the sandbox. Every request asks. */
  has(namespaceUid: string, sandbox: Pick<Sandbox, "id" | "name" | "user">): boolean {
    const stopped = this.#byNamespace.size > 0 && this.#byNamespace.get(namespaceUid);
    if (!stopped) return false;
    const { id, name = id, user = "" } = sandbox;
    return stopped.namespace || stopped.user.has(user) || stopped.sandbox.has(id) || stopped.sandbox.has(name);
  }

  /** Acts as a stop until the function that it returns is called: for the time that a database takes to start. */
  hold(held: Held): () => void {
    this.#holds.add(held);
    this.#changed();
    return () => void (this.#holds.delete(held) && this.#changed());
  }

  /** Only a resume ends a stop. One that the database no longer has is kept, and written back. */
  async catchUp(firstRevision?: number): Promise<void> {
    const store = this.#store();
    if (!store) return;
    const known = [...this.#rows.keys()];
    const rows = await store.db
      .selectFrom("stops")
      .selectAll()
      .where(
        firstRevision === undefined
          ? sql<boolean>`(resumed_at is null or id = any (${known}::uuid[]))`
          : sql<boolean>`revision >= ${firstRevision}`,
      )
      .execute();
    for (const row of rows) {
      if (row.resumed_at) this.#rows.delete(row.id);
      else this.#rows.set(row.id, row);
    }
    if (rows.length > 0) this.#changed();
    if (firstRevision !== undefined) return;
    const found = new Set(rows.map(({ id }) => id));
    const lost = [...this.#rows.values()].filter(({ id }) => !found.has(id));
    if (lost.length > 0) await restoreStops(store, lost);
  }

  #changed(): void {
    const byNamespace = new Map<string, Stopped>();
    for (const { namespace_uid, kind, names } of [...this.#rows.values(), ...this.#holds]) {
      const stopped = byNamespace.get(namespace_uid) ?? { namespace: false, user: new Set(), sandbox: new Set() };
      byNamespace.set(namespace_uid, stopped);
      if (kind === "namespace") stopped.namespace = true;
      else for (const name of names) stopped[kind].add(name);
    }
    this.#byNamespace = byNamespace;
    this.emit("change");
  }
}
