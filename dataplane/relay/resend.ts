// When a request that failed is sent again.
import { setTimeout as delay } from "node:timers/promises";
import { StaleConnection, Unprocessed } from "../exchange/failure.ts";
import type { Response } from "../exchange/message.ts";
import type { Outbound } from "./outbound.ts";

/** These ask for no change (RFC 9110, section 9.2.1). */
const SAFE = ["GET", "HEAD", "OPTIONS", "TRACE"];

/** The pause after each refusal by an origin that was not just serving other requests instead. */
const PAUSES_MS = [0, 0, 50, 100, 200, 400, 800, 1600];
/**
 * A request is displaced only while others get through, but it must not lose that race for ever.
 * @limit connections :: Attempts at a request that its origin refuses unprocessed :: {MAX_ATTEMPTS} while other
 * requests get through in its place; otherwise a few seconds' worth :: 502 `not_processed`
 */
const MAX_ATTEMPTS = 256;

/** A reset on a reused connection does not prove that a request was not carried out. */
export const isHarmless = ({ request, body, once }: Outbound): boolean =>
  !once && !body && SAFE.includes(request.method);

/** Repeats `attempt` until the origin has taken the request. `fresh` asks for a connection that has not been idle. */
export async function withResends(
  outbound: Outbound,
  attempt: (outbound: Outbound, fresh: boolean) => Promise<Response>,
): Promise<Response> {
  const { cancellation } = outbound;
  let { fresh } = outbound;
  for (let attempts = 1, refusals = 0; ; attempts++) {
    try {
      return await attempt(outbound, fresh);
    } catch (error) {
      if (cancellation.happened) throw error;
      if (error instanceof StaleConnection && !fresh && isHarmless(outbound)) {
        fresh = true;
        continue;
      }
      if (!(error instanceof Unprocessed) || (outbound.body && !error.body)) throw error;
      const pauseMs = error.displaced ? 0 : PAUSES_MS[refusals++];
      if (pauseMs === undefined || attempts >= MAX_ATTEMPTS) throw error;
      outbound = { ...outbound, body: error.body };
      if (pauseMs > 0) await delay(pauseMs, undefined, { signal: cancellation.signal });
    }
  }
}
