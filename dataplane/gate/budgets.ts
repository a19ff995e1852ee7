// Gets the pieces of budgets that a request lacks, and spends them.

import { setTimeout as delay } from "node:timers/promises";
import type { Shortage } from "../../lib/leases/budget-lease.ts";
import type { Budgets } from "../../lib/leases/budgets.ts";
import { outageOf } from "../../lib/leases/outage.ts";
import { OUTAGES } from "../../lib/policy/model/history.ts";
import { DatabaseDown } from "../../lib/store/database-down.ts";
import type { Estimate } from "../../lib/usage/estimate.ts";
import type { Facts } from "../assess/facts.ts";
import { type Refusal, refuse } from "../exchange/refusal.ts";
import { type Charge, limitOf, overLimit, tokenCharge, whyOver } from "../limits/charges.ts";
import type { Account } from "../usage/metered-call.ts";

/** How long a call waits for others to settle their estimates, and how often it looks. */
const SETTLING = { mostMs: 60_000, everyMs: 250 };

const TOO_MANY = {
  ...refuse(
    "rate_limited",
    "counts",
    "The limits of this namespace have too many counts in use, so nothing was sent. Retry in a minute; if it goes on, tell your user.",
  ),
  retryAfter: 60,
};

/** Resolves to nothing if the replica held the charge a moment ago. */
export async function obtain(budgets: Budgets, charge: Charge): Promise<Shortage | Refusal | undefined> {
  try {
    return await budgets.obtain(charge.budget, charge.needs);
  } catch (error) {
    const outage = outageOf(error);
    if (outage === "counts") return TOO_MANY;
    if (!(error instanceof DatabaseDown)) throw error;
    const message = `${limitOf(charge.rule)}, and Tidegate cannot tell what is left because ${OUTAGES[outage]}. Nothing was sent. Retry in a minute; if it goes on, tell your user.`;
    return refuse("internal_error", outage, message);
  }
}

/** Refuses, or notes that a person is to be asked. */
export function goOver(facts: Facts, charge: Charge, shortage?: Shortage | Refusal): Refusal | undefined {
  if (shortage && "kind" in shortage) return shortage;
  if (charge.rule.rate.over !== "ASK") return overLimit(charge, shortage);
  facts.over = { ...facts.over, [charge.rule.label]: whyOver(charge, shortage) };
  return undefined;
}

export async function meetBudget(budgets: Budgets, facts: Facts, charge: Charge): Promise<Refusal | undefined> {
  if (charge.hopeless) return goOver(facts, charge);
  const shortage = await obtain(budgets, charge);
  if (!shortage) return undefined;
  if ("settling" in shortage && shortage.settling) {
    facts.settleBy ??= performance.now() + SETTLING.mostMs;
    if (performance.now() < facts.settleBy) return delay(SETTLING.everyMs, undefined);
  }
  return goOver(facts, charge, shortage);
}

/** Call it in the turn in which they were found to be held. Tokens are only reserved, in the account that it returns. */
export function spend(budgets: Budgets, charges: Charge[], estimate?: Estimate): Account | undefined {
  for (const { rule, budget, amount } of charges) if (rule.unit !== "tokens") budgets.spend(budget, amount);
  return (
    estimate &&
    reserve(
      budgets,
      charges.filter(({ rule }) => rule.unit === "tokens"),
      estimate,
    )
  );
}

function reserve(budgets: Budgets, charges: Charge[], estimate: Estimate): Account {
  // Settling asks the database, which a message that calls no model need not.
  const calls = estimate.idle ? [] : charges;
  const reserved = calls.map(({ budget, amount }) => ({ amount, settle: budgets.reserve(budget, amount) }));
  const { usage } = estimate;
  return {
    estimate,
    settle(tokens, exact) {
      for (const { amount, settle } of reserved) settle(exact ? tokens : Math.max(tokens, amount));
      return Math.max(tokens, ...reserved.map(({ amount }) => (exact ? 0 : amount)));
    },
    another() {
      const usual = { usage, input: 0, output: usage.defaultLimit ?? 0 };
      return reserve(
        budgets,
        charges.map(({ rule, budget }) => tokenCharge(rule, budget, usual)),
        usual,
      );
    },
  };
}

/** Pays for a new approval, all or nothing. */
export class CardPayment {
  /** The charge that has kept the card from being made. */
  lacking?: { charge: Charge; shortage: Shortage | Refusal };
  readonly #budgets: Budgets;
  readonly #charges: Charge[];

  constructor(budgets: Budgets, charges: Charge[]) {
    this.#budgets = budgets;
    this.#charges = charges;
  }

  async admit(): Promise<boolean> {
    this.lacking = undefined;
    for (let charge = this.#unheld(); charge && !this.lacking; charge = this.#unheld()) {
      const shortage = await obtain(this.#budgets, charge);
      if (shortage) this.lacking = { charge, shortage };
    }
    return !this.lacking;
  }

  pay(): boolean {
    if (this.#unheld()) return false;
    spend(this.#budgets, this.#charges);
    return true;
  }

  #unheld(): Charge | undefined {
    return this.#charges.find(({ budget, needs }) => !this.#budgets.holds(budget, needs));
  }
}
