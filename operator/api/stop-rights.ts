// Who may stop and resume. The API and the webhook ask the same.
import { describeSubject } from "../../lib/stops/stop.ts";
import { type StopRow, shownStop } from "../../lib/stops/stored-stops.ts";
import type { Caller } from "./caller.ts";
import { ApiError } from "./errors.ts";

export const STOP = { verb: "stop", resource: "sandboxes" } as const;
export const RESUME = { verb: "resume", resource: "sandboxes" } as const;

/** To RBAC, an empty namespace means all of them, and no tenant can grant that. */
export const isPlatform = (caller: Caller): Promise<boolean> => caller.may({ namespace: "", ...STOP });

export async function checkMayLift(caller: Caller, rows: StopRow[]): Promise<void> {
  const platform = rows.find((row) => row.platform);
  if (!platform || (await caller.may({ namespace: "", ...RESUME }))) return;
  throw new ApiError(
    "forbidden",
    `${platform.stopped_by} has stopped ${describeSubject(shownStop(platform))} for the platform. Only someone who may resume sandboxes in every namespace can lift that, and ${caller.name} may not.`,
  );
}
