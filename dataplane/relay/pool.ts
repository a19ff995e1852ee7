import type { Socket } from "node:net";
import { OriginConnection } from "./origin-http1.ts";

/** The idle HTTP/1.1 connections. The newest is taken first, so that those of a past burst expire. */
export class Pool {
  readonly #idle = new Map<string, OriginConnection[]>();

  take(key: string): OriginConnection | undefined {
    const idle = this.#idle.get(key);
    if (idle?.length === 1) this.#idle.delete(key);
    return idle?.pop();
  }

  /** A connection that will come back here whenever it is idle. */
  adopt(key: string, socket: Socket): OriginConnection {
    return new OriginConnection(socket, {
      add: (connection) => this.#idle.get(key)?.push(connection) ?? this.#idle.set(key, [connection]),
      remove: (connection) => {
        const others = this.#idle.get(key)?.filter((any) => any !== connection) ?? [];
        if (others.length > 0) this.#idle.set(key, others);
        else this.#idle.delete(key);
      },
    });
  }

  close(): void {
    for (const connection of [...this.#idle.values()].flat()) connection.close();
  }
}
