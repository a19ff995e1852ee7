/** How much of something each sandbox may hold at once. */
export class Allowance {
  readonly limit: number;
  readonly #held = new Map<string, number>();

  constructor(limit: number) {
    this.limit = limit;
  }

  get total(): number {
    return [...this.#held.values()].reduce((sum, amount) => sum + amount, 0);
  }

  /** Takes nothing and returns false if that would pass the limit. */
  take(sandboxUid: string, amount: number): boolean {
    const total = (this.#held.get(sandboxUid) ?? 0) + amount;
    if (total > this.limit) return false;
    this.#held.set(sandboxUid, total);
    return true;
  }

  giveBack(sandboxUid: string, amount: number): void {
    const total = (this.#held.get(sandboxUid) ?? 0) - amount;
    if (total > 0) this.#held.set(sandboxUid, total);
    else this.#held.delete(sandboxUid);
  }
}
