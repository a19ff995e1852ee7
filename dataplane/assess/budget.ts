// Whether the replica holds what a request counts against the rules' limits.
import type { Refusal } from "../exchange/refusal.ts";
import { type Charge, overLimit } from "../limits/charges.ts";
import type { BudgetNeed, Facts, State } from "./facts.ts";

/** Whether a person is asked to let the request go over this limit. */
const isOver = ({ over }: Pick<Facts, "over">, { rule }: Charge): boolean =>
  rule.rate.over === "ASK" && over?.[rule.label] !== undefined;

/** A limit bounds the cards, so a card pays when it is made. What a call uses, or takes beyond a limit, is paid as it goes. */
export const cardPays = (facts: Pick<Facts, "over">, charge: Charge): boolean =>
  charge.rule.unit !== "tokens" && !isOver(facts, charge);

/** `carded` says that an approval is still to come, for which a retry must not pay again. */
export function checkCharges(
  { budgets }: Pick<State, "budgets">,
  facts: Pick<Facts, "over">,
  charges: Charge[],
  asks: boolean,
  carded: boolean,
): Refusal | BudgetNeed | undefined {
  for (const charge of charges) if (charge.hopeless && charge.rule.rate.over !== "ASK") return overLimit(charge);
  for (const charge of charges) {
    if (isOver(facts, charge)) {
      if (asks) continue;
      return overLimit(charge);
    }
    if (charge.hopeless || !((carded && cardPays(facts, charge)) || budgets.holds(charge.budget, charge.needs)))
      return { kind: "need", what: "budget", charge };
  }
  return undefined;
}

export function unpaid({ paid }: Pick<Facts, "paid">, charges: Charge[]): Charge[] {
  return paid ? charges.filter(({ budget }) => !paid.includes(budget.key)) : charges;
}
