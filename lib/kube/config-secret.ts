// How compiled configuration travels from the operator to the data plane: as Secrets in Tidegate's own namespace.
import { createHash } from "node:crypto";
import { GROUP } from "../../crds/names.ts";
import { type ClusterConfig, CONFIG_VERSION, type NamespaceConfig } from "../policy/model/config.ts";
import { Informer } from "./informer.ts";
import type { Kube } from "./kube.ts";
import { MANAGED, SECRETS, type Secret, secretData } from "./objects.ts";

/** A scope is a namespace's name, or this, which no namespace can be called. */
export const CLUSTER = "(cluster)";

const NAME = "tidegate-config";
const LABEL = `${GROUP}/config`;
const KEY = "config.json";

export function watchConfigSecrets(kube: Kube, namespace: string): Informer<Secret> {
  return new Informer(kube, SECRETS, { namespace, labelSelector: `${LABEL}=true` });
}

export function configSecretName(scope: string): string {
  return scope === CLUSTER ? NAME : `${NAME}.${scope}`;
}

export function scopeOf({ metadata: { name } }: Secret): string | undefined {
  if (name === NAME) return CLUSTER;
  return name.startsWith(`${NAME}.`) ? name.slice(NAME.length + 1) : undefined;
}

export function configSecret(namespace: string, scope: string, config: ClusterConfig | NamespaceConfig): Secret {
  return {
    metadata: { namespace, name: configSecretName(scope), labels: { ...MANAGED, [LABEL]: "true" } },
    data: secretData({ [KEY]: JSON.stringify(config) }),
  };
}

/**
 * Undefined unless this release can serve it. A format only adds to the one before, so adjacent versions read each
 * other's. A configuration that uses a restriction which the version before would overlook says so in `needsVersion`.
 */
export function configIn<T extends ClusterConfig | NamespaceConfig>(secret: Secret | undefined): T | undefined {
  try {
    const config = JSON.parse(Buffer.from(secret?.data?.[KEY] ?? "", "base64").toString());
    const { version, needsVersion = 0 } = config;
    const adjacent = Number.isInteger(version) && Math.abs(version - CONFIG_VERSION) <= 1;
    return adjacent && needsVersion <= CONFIG_VERSION ? config : undefined;
  } catch {
    return undefined;
  }
}

/** Names a Secret's content. A replica records it to say what it serves. */
export function digestOf(secret: Secret): string {
  const hash = createHash("sha256").update(secret.data?.[KEY] ?? "");
  return hash.digest("base64url").slice(0, 22);
}
