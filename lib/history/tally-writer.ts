import type { Policy } from "../../crds/common.ts";
import { startLoop } from "../async/loop.ts";
import type { Audit } from "../audit/record.ts";
import { formatEndpoint } from "../endpoint.ts";
import { logDatabaseError } from "../store/database.ts";
import type { Store } from "../store/store.ts";
import { addTallies, BLOCKED, REACHED, TallySheet } from "./tallies.ts";

const FLUSH_MS = 1000;
/** No rule can name a longer one. */
const MAX_NAME = 253;
const TOO_LONG = "(a longer name)";

/** Counts a data plane's requests in memory, and adds them to the table each second. Decisions are counted elsewhere. */
export class TallyWriter {
  readonly #store: Pick<Store, "db" | "log">;
  readonly #loop = startLoop(() => this.#flush(), { everyMs: FLUSH_MS });
  #sheet = new TallySheet();
  /** The time of the last flush, which spares each request a look at the clock. */
  #now = new Date();
  #failing = false;

  constructor(store: Pick<Store, "db" | "log">) {
    this.#store = store;
  }

  readonly tally: Audit = (record, uid) => {
    const { host, port, reason, target, action, policy } = record;
    if (host === undefined || port === undefined || reason === "self" || reason === "unused" || record.lookup) return;
    const passed = record.event === "egress_allow";
    if (reason === "destination_blocked" || passed || target !== undefined) {
      const blocked = reason === "destination_blocked";
      const row = this.#sheet.row(uid, blocked ? BLOCKED : REACHED, formatEndpoint({ host, port }), this.#now);
      if (blocked || policy === "DENY") row.denied++;
      else if (passed) row[reason === "spliced" ? "spliced" : "allowed"]++;
    }
    if (action === undefined || policy === undefined) return;
    const scope = `${record.targetKind}/${target}`;
    this.#action(uid, scope, action, policy, passed);
    for (const other of record.others ?? []) this.#action(uid, scope, other.action, other.policy, passed);
  };

  async close(): Promise<void> {
    await this.#loop.stop();
    await this.#flush();
  }

  #action(uid: string, scope: string, action: string, policy: Policy, passed: boolean): void {
    if (policy === "ASK" || (policy === "ALWAYS" && !passed)) return;
    this.#sheet.row(uid, scope, action.length > MAX_NAME ? TOO_LONG : action, this.#now)[
      policy === "DENY" ? "denied" : "allowed"
    ]++;
  }

  async #flush(): Promise<void> {
    const { db, log } = this.#store;
    const rows = this.#sheet.rows();
    this.#sheet = new TallySheet();
    this.#now = new Date();
    try {
      await addTallies(db, rows);
      this.#failing = false;
    } catch (error) {
      this.#sheet.add(rows);
      if (!this.#failing) logDatabaseError(log, "tallies", error as Error);
      this.#failing = true;
    }
  }
}
