import type { ApiClient } from "./api-client.ts";
import { findCluster } from "./local-gates.ts";
import { type ClientOptions, namedGate } from "./named-gate.ts";

export type { ClientOptions };

/** The gate that the options or the environment name, or else the one of `up`, or else the kubeconfig's. */
export async function findGate(options: ClientOptions, env: NodeJS.ProcessEnv): Promise<ApiClient> {
  return (await findCluster(options, env)) ?? namedGate(options, env);
}
