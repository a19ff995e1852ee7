import type { GuardOptions } from "../../lib/destination/guard.ts";
import type { Channel } from "../../lib/notify/channel.ts";
import type { ApprovalEvent } from "../../lib/notify/event.ts";
import { slackMessage } from "../../lib/notify/slack.ts";
import { webhookCall } from "../../lib/notify/webhook.ts";
import {
  guardedFetch,
  networkOf,
  type Outbound,
  ProviderError,
  providerFetch,
} from "../../lib/oauth/provider-fetch.ts";
import type { ClusterConfig } from "../../lib/policy/model/config.ts";

/** How receivers are reached. */
export interface DeliveryOptions extends Pick<GuardOptions, "forbidden"> {
  outbound: Outbound;
  /** Throws while there is none. */
  cluster(): ClusterConfig;
}

interface Failure {
  /** It quotes neither the URL's path nor the answer. */
  why: string;
  retryAfterMs?: number;
  /** The receiver has said that it wants no more. */
  gone?: boolean;
}

function retryAfterMs(header: string | null): number | undefined {
  const ms = /^\d+$/.test(header ?? "") ? Number(header) * 1000 : Date.parse(header ?? "") - Date.now();
  return Number.isNaN(ms) ? undefined : ms;
}

/** Makes one attempt. A tenant's receiver must pass the guard as its sandboxes would; the platform's may be anywhere. */
export async function deliver(
  options: DeliveryOptions,
  channel: Channel,
  id: string,
  event: ApprovalEvent,
): Promise<Failure | undefined> {
  const { kind, tenant, url, fault } = channel;
  if (fault) return { why: `its Secret is wrong: ${fault}` };
  const { headers, body } =
    kind === "webhook" ? webhookCall(id, event, channel.signingKeys) : { body: JSON.stringify(slackMessage(event)) };
  try {
    const network = networkOf(options.outbound, options.cluster(), options.forbidden);
    const fetch = tenant
      ? providerFetch(network, tenant, { kind: "ExternalApp", urls: [] })
      : guardedFetch(network, () => [{ kind: "internal" }]);
    const call = { method: "POST", headers: { ...headers, "content-type": "application/json" }, body, headOnly: true };
    const response = await fetch(url, call);
    if (response.ok) return undefined;
    const why = `${new URL(url).host} answered ${response.status}`;
    return { why, gone: response.status === 410, retryAfterMs: retryAfterMs(response.headers.get("retry-after")) };
  } catch (error) {
    return { why: error instanceof ProviderError ? error.message : "the cluster's configuration is not compiled yet" };
  }
}
