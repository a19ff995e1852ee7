// The waits for a sandbox's history, and what keeps open streams true to it.
import type { Readable, Writable } from "node:stream";
import type { Histories } from "../../lib/leases/histories.ts";
import { outageOf } from "../../lib/leases/outage.ts";
import { OUTAGES } from "../../lib/policy/model/history.ts";
import type { Facts, HistoryNeed, RecordNeed } from "../assess/facts.ts";
import { isEnforced } from "../assess/history.ts";
import type { Stage } from "../body/stages.ts";
import { tripwire } from "../body/tripwire.ts";
import { type Refusal, refuse } from "../exchange/refusal.ts";
import type { Call } from "../protocols/protocol.ts";

function notRecorded(error: unknown): Refusal {
  const message = `A policy depends on whether this agent has done this, and Tidegate cannot record it, because ${OUTAGES[outageOf(error)]}. Nothing was sent. Retry in a minute; if it goes on, tell your user.`;
  return refuse("internal_error", "history_not_recorded", message);
}

/** If it fails, the attempt is judged with a history in doubt. */
export async function loadHistory(histories: Histories, facts: Facts<unknown>, need: HistoryNeed): Promise<undefined> {
  await histories.load(need.context).catch(() => (facts.historyFailed = true));
  return undefined;
}

/** It comes before the request is sent, so nothing of an answer can reach the sandbox earlier. */
export async function recordActions(
  histories: Histories,
  facts: Facts,
  need: RecordNeed,
): Promise<Refusal | undefined> {
  const { context, actions } = need;
  const { recorded = [] } = facts;
  const fresh = actions
    .map(({ name }) => name)
    .filter((name) => !context.history?.done.some((any) => any.name === name));
  // Already now, since the second look comes before this is over.
  facts.recorded = [...recorded, ...fresh];
  try {
    facts.recorded = [...recorded, ...(await histories.record(context, actions))];
  } catch (error) {
    if (isEnforced(need)) return notRecorded(error);
    facts.unrecorded = true;
  }
  return undefined;
}

/** Calls `before` ahead of each piece of the client's that is piped to the origin. */
export function guardPipe(origin: Writable, before: () => void): void {
  origin.once("pipe", (client: Readable) => client.prependListener("data", before));
}

/** The same for a body that is still arriving. */
export function guardUpload({ exchange, body, beforeBytes }: Call): Stage[] {
  if (!exchange.body || Buffer.isBuffer(exchange.body.content) || body.raw) return [];
  const check = (): Refusal | undefined => {
    beforeBytes?.();
    return exchange.cancellation.reason;
  };
  return [tripwire(check, body)];
}
