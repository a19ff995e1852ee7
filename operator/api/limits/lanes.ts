import { FairQueue } from "../../../lib/async/fair-queue.ts";
import { ApiError } from "../errors.ts";

export interface LaneSize {
  atOnce: number;
  /** For each member of a lane. */
  waiting: number;
  /** What a member that has no room is told. */
  full: string;
}

/** Any number of lanes, none of which holds up another. Each runs a few things at once, and its members take turns. */
export class Lanes extends FairQueue {
  constructor({ atOnce, waiting, full }: LaneSize) {
    super(Infinity, atOnce, (ahead) => {
      if (ahead >= waiting) throw new ApiError("rate_limited", full);
    });
  }
}
