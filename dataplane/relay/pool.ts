import type { Socket } from "node:net";
import { OriginConnection } from "./origin-http1.ts";

interface Group {
  idle: OriginConnection[];
  open: number;
}

/** The HTTP/1.1 connections to origins. The newest idle one is taken first, so that those of a past burst expire. */
export class Pool {
  readonly #groups = new Map<string, Group>();

  take(key: string): OriginConnection | undefined {
    return this.#groups.get(key)?.idle.pop();
  }

  /** A connection that will come back here whenever it is idle. */
  adopt(key: string, socket: Socket): OriginConnection {
    const group = this.#groups.get(key) ?? { idle: [], open: 0 };
    this.#groups.set(key, group);
    group.open++;
    socket.once("close", () => --group.open === 0 && this.#groups.delete(key));
    return new OriginConnection(socket, group.idle);
  }

  close(): void {
    for (const connection of [...this.#groups.values()].flatMap(({ idle }) => idle)) connection.close();
  }
}
