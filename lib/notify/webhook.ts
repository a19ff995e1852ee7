import { createHmac } from "node:crypto";
import type { Call } from "../oauth/provider-fetch.ts";
import type { ApprovalEvent } from "./event.ts";

/** As in Standard Webhooks 1.0: a retry keeps its id, and is signed anew with the time at which it is sent. */
export function webhookCall(id: string, event: ApprovalEvent, keys: Buffer[]): Pick<Call, "headers" | "body"> {
  const body = JSON.stringify(event);
  const timestamp = String(Math.floor(Date.now() / 1000));
  const sign = (key: Buffer): string =>
    `v1,${createHmac("sha256", key).update(`${id}.${timestamp}.${body}`).digest("base64")}`;
  const headers = { "webhook-id": id, "webhook-timestamp": timestamp, "webhook-signature": keys.map(sign).join(" ") };
  return { headers, body };
}
