// Carries the gate's own replies to an HTTP+SSE stream, which another replica may hold.
import { sql } from "kysely";
import { startLoop } from "../../../lib/async/loop.ts";
import { fromNow, logDatabaseError } from "../../../lib/store/database.ts";
import type { Store } from "../../../lib/store/store.ts";

const TOPIC = "mcp-reply";
const POLL_MS = 1000;
// Rows pile up only for a stream that has closed, and a sandbox could go on posting to one.
const KEPT_MS = 60_000;
/**
 * @limit requests :: A sandbox's refusals that wait for an HTTP+SSE stream on another replica ::
 * {MAX_ROWS_PER_SANDBOX}, of {MAX_ROW_CHARACTERS} characters each :: The POST gets the refusal
 */
const MAX_ROWS_PER_SANDBOX = 256;
const MAX_ROW_CHARACTERS = 128 * 1024;

type Deliver = (reply: string) => void;

export class Mailboxes {
  readonly #store: Store | undefined;
  readonly #open = new Map<string, Deliver>();
  #stopListening?: () => void;

  /** Without a store, this replica is the only one. */
  constructor(store: Store | undefined) {
    this.#store = store;
  }

  /** Returns the function that closes the mailbox. */
  open(stream: string, deliver: Deliver): () => void {
    this.#open.set(stream, deliver);
    this.#stopListening ??= this.#store && this.#listen(this.#store);
    return () => {
      this.#open.delete(stream);
      if (this.#open.size > 0) return;
      this.#stopListening?.();
      this.#stopListening = undefined;
    };
  }

  /** Says whether the replies are on their way. */
  async post(stream: string, sandboxUid: string, replies: string[]): Promise<boolean> {
    const deliver = this.#open.get(stream);
    if (deliver) {
      for (const reply of replies) deliver(reply);
      return true;
    }
    if (!this.#store || replies.join().length > MAX_ROW_CHARACTERS) return false;
    const { db, keyring, bus } = this.#store;
    const { rows } = await sql`
      with lapsed as (delete from mcp_replies where expires_at < now())
      insert into mcp_replies (stream, sandbox_uid, replies, expires_at)
      select ${stream}, ${sandboxUid}, ${keyring.seal(replies, `mcp_replies/${stream}`)}, ${fromNow(KEPT_MS)}
      where (select count(*) from mcp_replies where sandbox_uid = ${sandboxUid}) < ${MAX_ROWS_PER_SANDBOX}
      returning id`.execute(db);
    bus.publish(TOPIC, stream);
    return rows.length > 0;
  }

  #listen(store: Store): () => void {
    const failed = (error: Error): void => logDatabaseError(store.log, "mcp_replies", error);
    const loop = startLoop(() => this.#collect(store), { everyMs: POLL_MS, failed });
    const unsubscribe = store.bus.subscribe(TOPIC, (stream) => this.#open.has(stream) && loop.wake());
    return () => {
      void loop.stop();
      unsubscribe();
    };
  }

  async #collect({ db, keyring }: Store): Promise<void> {
    const streams = [...this.#open.keys()];
    const { rows } = await sql<{ stream: string; replies: Uint8Array }>`
      delete from mcp_replies where stream = any(${streams}::text[]) returning stream, replies`.execute(db);
    for (const { stream, replies } of rows) {
      for (const reply of keyring.open<string[]>(replies, `mcp_replies/${stream}`)) this.#open.get(stream)?.(reply);
    }
  }
}
