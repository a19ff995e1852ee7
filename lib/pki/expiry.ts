import { startLoop } from "../async/loop.ts";
import type { Log } from "../log.ts";
import { type Authority, DAY_MS } from "./authority.ts";

const WARNING_MS = 90 * DAY_MS;

/** Warns now and then daily while the CA nears its end. Returns the function that stops it. */
export function watchExpiry({ notBefore, notAfter }: Pick<Authority, "notBefore" | "notAfter">, log: Log): () => void {
  // cert-manager renews with a third of the life left, so a short life is no cause for alarm before that.
  const warningMs = Math.min(WARNING_MS, (+notAfter - +notBefore) / 4);
  const check = (): void => {
    if (+notAfter - Date.now() > warningMs) return;
    log.warn({ event: "ca_expiring", notAfter }, `The CA's validity ends at ${notAfter.toISOString()}; replace it.`);
  };
  check();
  return startLoop(check, { everyMs: DAY_MS }).stop;
}
