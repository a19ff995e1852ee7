import { enforce, type Refusal } from "../exchange/refusal.ts";

export const SCOPES = ["sandbox", "namespace", "process"] as const;
export type Scope = (typeof SCOPES)[number];

export interface Size {
  sandbox: number;
  process: number;
}

/**
 * How much of what the others leave a namespace may take from the process, and a sandbox from its namespace. A fixed
 * share would either waste a replica that has one tenant, or let a few tenants fill it.
 * @limit shared :: A namespace may take {SHARE percent} of what the others leave of a replica's limit, and a sandbox
 * as much of what its neighbours leave of their namespace's. Past a limit, a request gets 429 with `Retry-After: 1`.
 * [Metrics](../guides/monitoring.md) show how near a replica is to each.
 */
const SHARE = 0.75;

interface Account {
  held: number;
  namespace: { name: string; held: number };
}

/** How much of something each sandbox, each namespace and the whole process may hold at once. */
export class Quota {
  readonly size: Size;
  readonly #namespaceOf: (sandboxUid: string) => string;
  readonly #refuse: (scope: Scope) => Refusal;
  readonly #sandboxes = new Map<string, Account>();
  readonly #namespaces = new Map<string, Account["namespace"]>();
  #total = 0;
  #frozenAt?: number;

  constructor(size: Size, namespaceOf: (sandboxUid: string) => string, refuse: (scope: Scope) => Refusal) {
    this.size = size;
    this.#namespaceOf = namespaceOf;
    this.#refuse = refuse;
  }

  get total(): number {
    return this.#total;
  }

  /** Takes nothing if it refuses. */
  charge(sandboxUid: string, amount: number): Refusal | undefined {
    const known = this.#sandboxes.get(sandboxUid);
    const account = known ?? this.#open(sandboxUid);
    const short = this.#shortOf(account, amount);
    if (short) return this.#refuse(short);
    const { namespace } = account;
    if (!known && amount > 0) {
      this.#sandboxes.set(sandboxUid, account);
      this.#namespaces.set(namespace.name, namespace);
    }
    this.#add(account, amount);
    return undefined;
  }

  /** Whether so much, which the sandbox could do without, would leave ample room for what it cannot. */
  hasAmpleRoom(sandboxUid: string, amount: number): boolean {
    const ample = Math.min(this.size.sandbox / 2, this.size.process / 4);
    return !this.#shortOf(this.#sandboxes.get(sandboxUid) ?? this.#open(sandboxUid), amount + ample);
  }

  refund(sandboxUid: string, amount: number): void {
    const account = this.#sandboxes.get(sandboxUid);
    if (!account) return;
    this.#add(account, -amount);
    if (account.held === 0) this.#sandboxes.delete(sandboxUid);
    if (account.namespace.held === 0) this.#namespaces.delete(account.namespace.name);
  }

  /** Shrinks the process's size to about what is held now, which stops those who hold most and nobody else. */
  freeze(): void {
    const { process: size } = this.size;
    this.#frozenAt ??= Math.min(this.#total + size / 16, size);
  }

  thaw(): void {
    this.#frozenAt = undefined;
  }

  /** Holds one for as long as the work takes. If there is none, it throws at once, and does not reject. */
  during<T>(sandboxUid: string, work: () => Promise<T>): Promise<T> {
    enforce(this.charge(sandboxUid, 1));
    const refund = (): void => this.refund(sandboxUid, 1);
    try {
      return work().finally(refund);
    } catch (error) {
      refund();
      throw error;
    }
  }

  /** Whose share has no room for so much more. */
  #shortOf({ held, namespace }: Account, amount: number): Scope | undefined {
    if (held + amount > this.size.sandbox) return "sandbox";
    const others = this.#total - namespace.held;
    const ofNamespace = ((this.#frozenAt ?? this.size.process) - others) * SHARE;
    if (held + amount <= (ofNamespace - (namespace.held - held)) * SHARE) return undefined;
    return others > namespace.held ? "process" : "namespace";
  }

  #open(sandboxUid: string): Account {
    const name = this.#namespaceOf(sandboxUid);
    return { held: 0, namespace: this.#namespaces.get(name) ?? { name, held: 0 } };
  }

  #add(account: Account, amount: number): void {
    account.held += amount;
    account.namespace.held += amount;
    this.#total += amount;
  }
}
