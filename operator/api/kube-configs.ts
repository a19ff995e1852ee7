import { configIn, configSecretName, watchConfigSecrets } from "../../lib/kube/config-secret.ts";
import type { Kube } from "../../lib/kube/kube.ts";
import type { Secret } from "../../lib/kube/objects.ts";
import type { NamespaceConfig } from "../../lib/policy/model/config.ts";
import type { ConfigOf } from "./routes/targets.ts";

/** Reads what the data plane reads, since only the leader compiles. Resolves once its watch has synced. */
export async function kubeConfigs(kube: Kube, ownNamespace: string): Promise<ConfigOf> {
  const secrets = watchConfigSecrets(kube, ownNamespace);
  await secrets.synced;
  // Each event stream looks at every namespace, again and again.
  const parsed = new WeakMap<Secret, NamespaceConfig | undefined>();
  return ({ name, uid }) => {
    const secret = secrets.get(configSecretName(name));
    if (secret && !parsed.has(secret)) parsed.set(secret, configIn<NamespaceConfig>(secret));
    const config = secret && parsed.get(secret);
    // A namespace that has taken over a name must not see its predecessor's configuration.
    return config?.uid === uid ? config : undefined;
  };
}
