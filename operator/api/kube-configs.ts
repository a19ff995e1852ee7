import { configIn, configSecretName, watchConfigSecrets } from "../../lib/kube/config-secret.ts";
import type { Kube } from "../../lib/kube/kube.ts";
import { CONFIG_VERSION, type NamespaceConfig } from "../../lib/policy/config.ts";
import type { ConfigOf } from "./routes/targets.ts";

/** Reads what the data plane reads, since only the leader compiles. Resolves once its watch has synced. */
export async function kubeConfigs(kube: Kube, ownNamespace: string): Promise<ConfigOf> {
  const secrets = watchConfigSecrets(kube, ownNamespace);
  await secrets.synced;
  return ({ name, uid }) => {
    const secret = secrets.get(configSecretName(name));
    const config = secret && (configIn(secret) as NamespaceConfig | undefined);
    // A namespace that has taken over a name must not see its predecessor's configuration.
    return config?.version === CONFIG_VERSION && config.uid === uid ? config : undefined;
  };
}
