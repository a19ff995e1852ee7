// The I/O that `assess` asks for. Each result goes into the facts.

import type { Resolve } from "../../lib/destination/resolver.ts";
import type { Histories } from "../../lib/leases/histories.ts";
import type { CreatedRefs } from "../assess/created-refs.ts";
import type { AddressNeed, Facts, Need } from "../assess/facts.ts";
import { unresolved } from "../assess/route.ts";
import { pacer } from "../body/tripwire.ts";
import type { Renew } from "../credentials/renew.ts";
import type { Refusal, Stop } from "../exchange/refusal.ts";
import { LEFT, RefusalError } from "../exchange/refusal.ts";
import type { Call } from "../protocols/protocol.ts";
import { firstAnswer } from "../protocols/protocol.ts";
import type { Asking } from "./ask.ts";
import { askAboutHost, askPerson } from "./ask.ts";
import { meetBudget } from "./budgets.ts";
import { loadHistory, recordActions } from "./history.ts";
import type { Lookups } from "./lookups.ts";

/** Resolves to nothing if the request may be assessed again. */
export type Meet = (call: Call, need: Need) => Promise<Stop | undefined>;

export async function lookUp(
  resolve: Resolve,
  facts: Facts<unknown>,
  { name, host }: AddressNeed,
): Promise<Refusal | undefined> {
  try {
    facts.addresses = await resolve(name, facts.client.sandboxUid);
    return undefined;
  } catch (error) {
    if (error instanceof RefusalError) return error.refusal;
    return unresolved(host, (error as NodeJS.ErrnoException).code ?? "failed");
  }
}

export function meetNeeds(
  resolve: Resolve,
  renew: Renew,
  lookups: Lookups,
  asking: Asking,
  histories: Histories,
  created: CreatedRefs,
): Meet {
  return async (call, need) => {
    const { facts, body, exchange } = call;
    if (need.what === "addresses") return lookUp(resolve, facts, need);
    // A name may point elsewhere after any other wait.
    facts.addresses = undefined;
    switch (need.what) {
      case "history":
        return loadHistory(histories, facts, need);
      case "record":
        return recordActions(histories, facts, need);
      case "host":
        return askAboutHost(asking, call, exchange.cancellation.signal, need);
      case "body": {
        const { part } = need;
        return (part && firstAnswer(asking.protocols, (any) => any.readStart?.(call, part))) ?? body.read(exchange);
      }
      case "worker": {
        const quick = need.attempt && (await body.keepDuring(body.limits.turnFor(body.sandboxUid).then(need.attempt)));
        facts.judged = { need, judgement: quick ?? (await asking.workers.run(body, "judge", need.config, need.input)) };
        return undefined;
      }
      case "estimate": {
        const pace = pacer(body);
        const step = (): void => {
          facts.estimate = need.steps.next().value;
        };
        do await pace(step);
        while (!facts.estimate && !exchange.cancellation.happened);
        return body.charge(facts.estimate?.asking?.length ?? 0);
      }
      case "tools":
        facts.toolChanges = need.changes;
        return undefined;
      case "refs":
        facts.recalled = true;
        await created.share(need.context);
        return undefined;
      case "lookup":
        return lookups.meet(call, need.reads);
      case "search": {
        const pace = pacer(body);
        for (const step of need.steps) {
          if (exchange.cancellation.happened) return LEFT;
          await pace(step);
        }
        facts.searched = need.search;
        return undefined;
      }
      case "budget":
        return meetBudget(asking.budgets, facts, need.charge);
      case "token":
        facts.renewed = true;
        return renew(need.due, need.context.cluster, need.context.policySet.config);
      case "approval": {
        const answer = await askPerson(asking, call, need);
        if (answer === "over_limit") return undefined;
        const stop = answer ?? (await lookups.confirm(call, need.verdict.lookedUp?.unchanged));
        // The token may have lapsed meanwhile.
        if (!stop) Object.assign(facts, { approvalKey: need.key, renewed: false });
        return stop;
      }
    }
  };
}
