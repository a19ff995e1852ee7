// What came of a request that a person has released.
import type { Outcome } from "../../lib/store/tables/approvals.ts";
import { DialError, Unprocessed, UnreadableResponse } from "../exchange/failure.ts";
import { RefusalError, type Stop } from "../exchange/refusal.ts";
import type { Call } from "../protocols/protocol.ts";

/** An approval keeps the first that it is told, and after that only that an answer was cut short. */
export function report({ reports }: Pick<Call, "reports">, outcome: Outcome): void {
  reports?.host?.(outcome);
  reports?.action?.(outcome);
}

export function stopped(stop: Stop): Outcome {
  if (stop.kind === "left") return { state: "not_sent", reason: "client_left" };
  return { state: "not_sent", reason: stop.code, detail: stop.detail };
}

/** It is "not sent" only if the origin provably did not process it. `uploading` says that the gate ended its body. */
export function failed(error: unknown, status: number | undefined, uploading = false): Outcome {
  if (error instanceof UnreadableResponse) return { state: "sent", status, reason: "withheld" };
  if (status !== undefined || uploading) return { state: "sent", status, reason: "cut" };
  if (error instanceof DialError) return { state: "not_sent", reason: "not_connected", detail: error.code };
  if (error instanceof Unprocessed) return { state: "not_sent", reason: "not_processed" };
  return error instanceof RefusalError ? stopped(error.refusal) : { state: "sent", reason: "no_answer" };
}
