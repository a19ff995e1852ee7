import { formatTarget } from "../../lib/approvals/approval.ts";
import type { Log } from "../../lib/log.ts";
import type { MintedTokens } from "../../lib/oauth/mint.ts";
import { type Network, providerFetch } from "../../lib/oauth/provider-fetch.ts";
import type { UserTokens } from "../../lib/oauth/refresh.ts";
import type { Failure } from "../../lib/oauth/single-flight.ts";
import type { Target } from "../../lib/policy/match/policy-set.ts";
import { nameOf } from "../../lib/policy/match/policy-set.ts";
import type { ClusterConfig, NamespaceConfig } from "../../lib/policy/model/config.ts";
import type { Refusal } from "../exchange/refusal.ts";
import { refuse } from "../exchange/refusal.ts";
import type { Due } from "./resolve.ts";

/** Resolves to nothing once there is a token to use. */
export type Renew = (due: Due, cluster: ClusterConfig, namespace: NamespaceConfig) => Promise<Refusal | undefined>;

function refusalFor(target: Target, failure: Failure | undefined): Refusal | undefined {
  if (!failure) return undefined;
  const [detail, message]: ["disconnected" | "token_unavailable", string] = failure.ended
    ? [
        "disconnected",
        `Your user's connection to ${nameOf(target)} has ended: ${failure.why}. Nothing was sent. Do not retry; ask them to connect it again.`,
      ]
    : [
        "token_unavailable",
        `Tidegate could not get a fresh token for ${nameOf(target)}: ${failure.why}. Nothing was sent. Retry in a moment; if it goes on, tell your user.`,
      ];
  return refuse("credential_error", detail, message);
}

export function renewer(
  networkOf: (cluster: ClusterConfig) => Network,
  minted: MintedTokens,
  users: UserTokens | undefined,
  log: Log,
): Renew {
  return async (due, cluster, config) => {
    const { target } = due;
    const { name: namespace, uid } = config;
    const fetch = providerFetch(networkOf(cluster), config, target);
    if ("refresh" in due) return refusalFor(target, await users?.refresh({ ...due.refresh, namespace, fetch }));
    const failed = (reason: string): void =>
      log.warn({ event: "token_mint_failed", namespace, target: formatTarget(target), reason });
    return refusalFor(target, await minted.mint(uid, due.mint, fetch, failed));
  };
}
