// What each sandbox has been let do, as marks under its own key. A warm request waits for nothing.
import { memoize } from "../memoize.ts";
import {
  firstOf,
  type History,
  type NamedAction,
  names,
  type Past,
  type PastAction,
  UNREACHABLE,
} from "../policy/model/history.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import type { CountId, CountStore, Mark } from "./count.ts";
import type { Marks } from "./marks.ts";
import { outageOf } from "./outage.ts";

/** A sandbox chooses the names of its tool calls. Past this, only one that makes a pattern true is added. */
export const MAX_NAMES = 256;

const RESTORED = "may have done more than is recorded, since the database was restored";

/** Whose history it is. */
export interface Actor {
  sandbox: Sandbox;
  policySet: { config: { uid: string } };
}

export interface OpenTraffic {
  isOpen(sandboxUid: string): boolean;
  reviewSandbox(sandboxUid: string): void;
}

/** With the last answer, so that it stays the same object for as long as nothing changes. */
interface Entry {
  id: CountId;
  /** What it has been asked to record. Many requests can come before the database answers the first. */
  asked: Map<string, NamedAction>;
  last?: History;
  marks?: readonly Mark[];
  complete?: boolean;
  /** Why it has no lease. */
  failure?: unknown;
}

const pastOf = memoize((marks: readonly Mark[]): PastAction[] =>
  marks.map(({ name, note, at }) => ({ name, what: note, at })),
);

export const historyIdOf = (tenant: string, { uid, lastingUid = uid, id }: Sandbox): CountId => ({
  tenant,
  key: `history ${lastingUid}`,
  sandbox: id,
});

const doubtAfter = (rewoundAt: number, { createdAt = Number.POSITIVE_INFINITY }: Sandbox): History["doubt"] =>
  createdAt <= rewoundAt ? { what: RESTORED, at: Math.floor(rewoundAt) } : undefined;

/** As it is stored now, for one who only looks and so takes no lease. */
export async function readPast(counts: CountStore, tenant: string, sandbox: Sandbox): Promise<Past> {
  const { rewoundAt, counts: found } = await counts.read([historyIdOf(tenant, sandbox)]);
  return { done: pastOf(found[0]?.count.marks ?? []), doubt: doubtAfter(rewoundAt, sandbox) };
}

export class Histories {
  readonly #marks: Marks;
  readonly #traffic: OpenTraffic;
  readonly #entries = new WeakMap<Sandbox, Entry>();
  /** By lease. A container that is restarted comes back under another UID. */
  readonly #uids = new WeakMap<object, string>();

  /** What is open is looked at again before this replica acknowledges an action, and when it loses a lease. */
  constructor(marks: Marks, traffic: OpenTraffic) {
    this.#marks = marks;
    this.#traffic = traffic;
    marks.on("change", (id) => traffic.reviewSandbox(this.#uidOf(id)));
  }

  of(actor: Actor, patterns: string[]): History {
    const entry = this.#entryOf(actor);
    const lease = this.#marks.peek(entry.id);
    if (!lease) return { patterns, done: [], doubt: UNREACHABLE[outageOf(entry.failure)] };
    const complete = lease.read() !== undefined;
    const { known, rewoundAt } = lease;
    const same = entry.marks === known && entry.complete === complete && entry.failure === lease.failure;
    if (same && entry.last?.patterns === patterns) return entry.last;
    this.#uids.set(lease, actor.sandbox.uid);
    const history: History = { patterns, done: pastOf(known) };
    // What is true stays so, and needs no lease.
    if (patterns.some((pattern) => !firstOf(history, pattern))) {
      const doubt = complete ? doubtAfter(rewoundAt, actor.sandbox) : UNREACHABLE[outageOf(lease.failure)];
      if (doubt) history.doubt = doubt;
    }
    Object.assign(entry, { last: history, marks: known, complete, failure: lease.failure });
    return history;
  }

  /** False while the database fails, so that what does not depend on the history need not wait for it. */
  mayLoad(actor: Actor): boolean {
    return this.#marks.peek(this.#entryOf(actor).id)?.failure === undefined;
  }

  /** Those of a request's actions that are not yet in force on every replica, if there are any. */
  unrecorded(actor: Actor, history: History, actions: NamedAction[]): NamedAction[] | undefined {
    const { id, asked } = this.#entryOf(actor);
    const isDue = ({ name }: NamedAction): boolean => !this.#marks.inForce(id, name);
    if (!actions.some(isDue)) return undefined;
    function standIn(pattern: string): NamedAction | [] {
      const fits = ({ name }: NamedAction): boolean => names(pattern, name);
      const own = actions.find(fits);
      return own ? (firstOf(history, pattern) ?? [...asked.values()].find(fits) ?? own) : [];
    }
    const full = Math.max(history.done.length, asked.size) >= MAX_NAMES;
    const due = (full ? history.patterns.flatMap(standIn) : actions).filter(isDue);
    return due.length > 0 ? due : undefined;
  }

  /** It rejects if the database does not answer. */
  load(actor: Actor): Promise<void> {
    const entry = this.#entryOf(actor);
    return this.#marks
      .load(entry.id, () => this.#traffic.isOpen(this.#uidOf(entry.id)))
      .catch((failure: unknown) => {
        Object.assign(entry, { failure, last: undefined });
        throw failure;
      });
  }

  /** Resolves when the actions are in force, to the names that nobody had added before. It rejects as `load` does. */
  record(actor: Actor, actions: NamedAction[]): Promise<string[]> {
    const { id, asked } = this.#entryOf(actor);
    for (const action of actions) asked.set(action.name, action);
    return this.#marks.set(
      id,
      actions.map(({ name, what }) => ({ name, note: what })),
    );
  }

  /** Call it before bytes go out on something that was allowed a while ago. */
  noticeLapse(actor: Actor): void {
    this.#marks.peek(this.#entryOf(actor).id)?.noticeLapse();
  }

  #uidOf(id: CountId): string {
    return this.#uids.get(this.#marks.peek(id) ?? id) ?? "";
  }

  #entryOf({ sandbox, policySet }: Actor): Entry {
    const tenant = policySet.config.uid;
    const known = this.#entries.get(sandbox);
    if (known?.id.tenant === tenant) return known;
    const entry: Entry = { id: historyIdOf(tenant, sandbox), asked: new Map() };
    this.#entries.set(sandbox, entry);
    return entry;
  }
}
