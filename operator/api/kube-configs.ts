import { configIn, configSecretName, watchConfigSecrets } from "../../lib/kube/config-secret.ts";
import type { Kube } from "../../lib/kube/kube.ts";
import type { NamespaceConfig } from "../../lib/policy/model/config.ts";
import type { ConfigOf } from "./routes/targets.ts";

/** Reads what the data plane reads, since only the leader compiles. Resolves once its watch has synced. */
export async function kubeConfigs(kube: Kube, ownNamespace: string): Promise<ConfigOf> {
  const secrets = watchConfigSecrets(kube, ownNamespace);
  await secrets.synced;
  return ({ name, uid }) => {
    const config = configIn<NamespaceConfig>(secrets.get(configSecretName(name)));
    // A namespace that has taken over a name must not see its predecessor's configuration.
    return config?.uid === uid ? config : undefined;
  };
}
