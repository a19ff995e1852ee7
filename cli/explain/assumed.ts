// Offline, every credential is taken to exist, and to be usable. The placeholder stands for each.
import { PLACEHOLDER } from "../../crds/names.ts";
import type { AllowConfig, ClusterConfig, NamespaceConfig, TargetConfig } from "../../lib/policy/model/config.ts";
import type { CredentialConfig } from "../../lib/policy/model/credential-config.ts";
import { fieldsOf, templatesOf } from "../../lib/policy/model/template.ts";

export function withPlatformSecrets(cluster: ClusterConfig, connected: boolean): ClusterConfig {
  const filled = (rule: AllowConfig): AllowConfig => ({
    ...rule,
    secret: rule.secret && { ...rule.secret, value: PLACEHOLDER },
  });
  return {
    ...cluster,
    sharedApps: cluster.sharedApps?.map((app) => withCredential(app, connected)),
    egressPolicies: cluster.egressPolicies.map((any) => ({ ...any, allow: any.allow.map(filled) })),
  };
}

function assumed(credential: CredentialConfig): CredentialConfig {
  if (credential.state === "none") return credential;
  const { personal } = credential;
  const { aws, ...written } = personal?.auth ?? (credential.state === "ready" ? credential.auth : {});
  // A signature takes the place of this header, and a sample need not be signed.
  const auth = aws ? { ...written, headers: { ...written.headers, Authorization: PLACEHOLDER } } : written;
  const names = templatesOf(auth).flatMap(({ template }) => fieldsOf(template));
  const fields = Object.fromEntries(names.map((name) => [name, PLACEHOLDER]));
  return { state: "ready", auth, fields, parameters: {}, personal };
}

/** Unless the user has `connected`, a target that has only users' credentials has none. */
const withCredential = <T extends TargetConfig>(target: T, connected: boolean): T =>
  connected || target.credential.state !== "unconnected"
    ? { ...target, credential: assumed(target.credential) }
    : target;

export const withCredentials = (config: NamespaceConfig, connected: boolean): NamespaceConfig => ({
  ...config,
  targets: config.targets.map((target) => withCredential(target, connected)),
});
