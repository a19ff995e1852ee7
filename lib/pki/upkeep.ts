// What happens to the CA without anyone asking, in a cluster and in local mode alike.
import { startLoop } from "../async/loop.ts";
import type { Log } from "../log.ts";
import { type Authority, DAY_MS } from "./authority.ts";
import type { RootSource, Roots } from "./roots.ts";

/** Leaves room for the overlap, and for an operator that is down when the time comes. */
const ROTATE_BEFORE_MS = 365 * DAY_MS;

/** Nobody is there to tell the API's callers of such a rotation, so they get this long to read the roots again. */
const UNATTENDED_OVERLAP_MS = 180 * DAY_MS;

const WARNING_MS = 90 * DAY_MS;
export const UPKEEP_MS = 1000;

function isOutdated({ newest }: Roots, { brought, keyType }: RootSource, now: Date): boolean {
  if (brought) return !newest.brought || newest.certificate !== brought.certificate;
  const { authority } = newest;
  const otherKey = keyType !== undefined && keyType !== authority.keyType;
  return newest.brought || otherKey || +authority.notAfter - +now < ROTATE_BEFORE_MS;
}

/** Brings the roots in line with where they should come from. Returns the same object if they already are. */
export async function upkeep(
  roots: Roots,
  source: RootSource,
  isNeeded: (generation: number) => boolean,
  now: Date = new Date(),
): Promise<Roots> {
  const current = isOutdated(roots, source, now) ? await roots.rotate(source, now, UNATTENDED_OVERLAP_MS) : roots;
  return current.retire(isNeeded, now, source.apiHosts);
}

export function logChange(log: Log, before: Roots, after: Roots): void {
  const { generation } = after;
  if (generation !== before.generation) {
    log.info({ event: "ca_rotated", generation }, `New sandboxes get the CA's root ${generation}.`);
  }
  for (const { generation } of [...before.former, ...before.all]) {
    if ([...after.former, ...after.all].some((root) => root.generation === generation)) continue;
    log.info({ event: "ca_retired", generation }, `The CA's root ${generation} is no longer published.`);
  }
}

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
