import type { Log } from "../log.ts";
import { type Authority, DAY_MS } from "./authority.ts";

const WARNING_DAYS = 90;

/** Warns now and then daily during the CA's last 90 days. Returns the function that stops it. */
export function watchExpiry({ notAfter }: Pick<Authority, "notAfter">, log: Log): () => void {
  const check = (): void => {
    if (notAfter.getTime() - Date.now() > WARNING_DAYS * DAY_MS) return;
    log.warn({ event: "ca_expiring", notAfter }, `The CA's validity ends at ${notAfter.toISOString()}; replace it.`);
  };
  check();
  const timer = setInterval(check, DAY_MS).unref();
  return () => clearInterval(timer);
}
