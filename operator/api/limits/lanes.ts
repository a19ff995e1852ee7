import { ApiError } from "../errors.ts";

export interface LaneSize {
  atOnce: number;
  /** For each member of a lane. */
  waiting: number;
  /** What a member that has no room is told. */
  full: string;
}

interface Lane {
  running: number;
  /** In the order of whose turn it is. */
  members: Map<string, Set<() => void>>;
}

/** Any number of lanes, none of which holds up another. Each runs a few things at once, and its members take turns. */
export class Lanes {
  readonly #size: LaneSize;
  readonly #lanes = new Map<string, Lane>();

  constructor(size: LaneSize) {
    this.#size = size;
  }

  /** Resolves to the function that ends the turn. Whoever aborts while waiting gives up their place. */
  async enter(name: string, member = "", signal?: AbortSignal): Promise<() => void> {
    signal?.throwIfAborted();
    const lane = this.#lanes.get(name) ?? { running: 0, members: new Map() };
    this.#lanes.set(name, lane);
    if (lane.running < this.#size.atOnce) lane.running++;
    else await this.#wait(lane, member, signal);
    return () => this.#leave(name, lane);
  }

  #wait({ members }: Lane, member: string, signal?: AbortSignal): Promise<void> {
    const queue = members.get(member) ?? new Set();
    if (queue.size >= this.#size.waiting) throw new ApiError("rate_limited", this.#size.full);
    return new Promise((start, reject) => {
      members.set(member, queue.add(start));
      signal?.addEventListener("abort", () => {
        if (queue.delete(start) && queue.size === 0) members.delete(member);
        reject(signal.reason);
      });
    });
  }

  #leave(name: string, lane: Lane): void {
    const [[member, queue] = []] = lane.members;
    const [start] = queue ?? [];
    if (member === undefined || !queue || !start) {
      if (--lane.running === 0) this.#lanes.delete(name);
      return;
    }
    queue.delete(start);
    lane.members.delete(member);
    if (queue.size > 0) lane.members.set(member, queue);
    start();
  }
}
