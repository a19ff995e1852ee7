import type { Socket } from "node:net";
import { LRUCache } from "lru-cache";
import type { Quota } from "../limits/quota.ts";
import { type Home, OriginConnection } from "./origin-http1.ts";
import type { Outbound } from "./outbound.ts";
import { isHarmless } from "./resend.ts";

/** @limit connections :: A replica's HTTP/1.1 connections to origins that are kept through a pause :: {MAX_SPARES} :: The oldest closes */
const MAX_SPARES = 1000;
/** More than the time in which a request and an origin's hanging up could cross. */
const MARGIN_MS = 1000;

/** The one connection of a key that is kept through a pause. */
interface Spare {
  connection: OriginConnection;
  since: number;
  timer: NodeJS.Timeout;
  /** Set as a request takes it. One that leaves the spares otherwise is closed. */
  taken?: boolean;
}

const ageOf = ({ since }: Spare): number => performance.now() - since;

/** The HTTP/1.1 connections to origins. The newest idle one is taken first, so that those of a past burst expire. */
export class Pool {
  readonly #homes = new Map<string, Home & { open: number }>();
  readonly #spares = new LRUCache<string, Spare>({
    max: MAX_SPARES,
    dispose: (spare, key) => {
      clearTimeout(spare.timer);
      if (spare.taken) return;
      this.#lasts.set(key, Math.max(this.#lasts.get(key) ?? 0, ageOf(spare) - MARGIN_MS));
      spare.connection.close();
    },
  });
  /** For how long each key's origin has been seen to leave a spare open. */
  readonly #lasts = new LRUCache<string, number>({ max: 10 * MAX_SPARES });
  readonly #descriptors: Quota;

  constructor(descriptors: Quota) {
    this.#descriptors = descriptors;
  }

  /** A request that could not be sent again must not meet the origin's hanging up, so it trusts only what has been seen. */
  take(key: string, outbound: Outbound): OriginConnection | undefined {
    const recent = this.#homes.get(key)?.idle.pop();
    const spare = recent ? undefined : this.#spares.peek(key);
    if (!spare) return recent;
    spare.taken = isHarmless(outbound) || ageOf(spare) < (this.#lasts.get(key) ?? 0);
    this.#spares.delete(key);
    return spare.taken ? spare.connection : undefined;
  }

  /** A connection that will come back here whenever it is idle. */
  adopt(key: string, sandboxUid: string, socket: Socket): OriginConnection {
    const onLongIdle: Home["onLongIdle"] = (connection, leftMs) => {
      if (!this.#descriptors.hasAmpleRoom(sandboxUid, 0)) return void connection.close();
      const timer = setTimeout(() => this.#spares.delete(key), leftMs).unref();
      this.#spares.set(key, { connection, since: performance.now(), timer });
    };
    const home = this.#homes.get(key) ?? { idle: [], open: 0, onLongIdle };
    this.#homes.set(key, home);
    home.open++;
    const connection = new OriginConnection(socket, home);
    socket.once("close", () => {
      if (--home.open === 0) this.#homes.delete(key);
      const spare = this.#spares.peek(key);
      if (spare?.connection !== connection) return;
      this.#spares.delete(key);
      this.#lasts.set(key, ageOf(spare) - MARGIN_MS);
    });
    return connection;
  }

  close(): void {
    const recent = [...this.#homes.values()].flatMap(({ idle }) => idle);
    for (const connection of [...recent, ...[...this.#spares.values()].map((any) => any.connection)])
      connection.close();
  }
}
