import { type Budget, BudgetLease, type Shortage } from "./budget-lease.ts";
import type { Leases } from "./leases.ts";

/** Ends a reservation with the true amount, which may be more, or else with the estimate. Only the first call counts. */
export type Settle = (amount?: number) => void;

/** Limits on what all replicas together spend in any span. Amounts are whole numbers. */
export class Budgets {
  readonly #leases: Leases;

  constructor(leases: Leases) {
    this.#leases = leases;
  }

  /** Whether so much may be spent or reserved in this turn. */
  holds(budget: Budget, amount: number): boolean {
    return amount === 0 || (this.#leases.get(budget) as BudgetLease | undefined)?.holds(budget.limit, amount) === true;
  }

  /**
   * Resolves when the replica holds the amount, which another request may still take first, or to what is left if that
   * is less. It rejects if the database does not answer, and with TooManyCounts.
   */
  async obtain(budget: Budget, amount: number): Promise<Shortage | undefined> {
    return this.#leaseOf(budget).obtain(budget.limit, amount);
  }

  /** It counts also what is not held, which is how a person lets a request go over. */
  spend(budget: Budget, amount: number): void {
    if (amount > 0) this.#leaseOf(budget).use(amount, 0);
  }

  /** Counts an estimate until it is settled. If the replica dies first, the estimate stays counted. */
  reserve(budget: Budget, estimate: number): Settle {
    // At least 1, which keeps the lease.
    let reserved = Math.max(estimate, 1);
    const lease = this.#leaseOf(budget);
    lease.use(0, reserved);
    return (amount = estimate) => {
      if (reserved > 0) lease.use(Number.isFinite(amount) && amount >= 0 ? Math.ceil(amount) : reserved, -reserved);
      reserved = 0;
    };
  }

  /** What the other replicas have spent within the last second may be missing. It rejects as `obtain` does. */
  async left(budget: Budget): Promise<number> {
    const lease = this.#leaseOf(budget);
    await lease.obtain(budget.limit, 0);
    return lease.left;
  }

  #leaseOf(budget: Budget): BudgetLease {
    return (this.#leases.get(budget) as BudgetLease) ?? this.#leases.add(new BudgetLease(this.#leases, budget));
  }
}
