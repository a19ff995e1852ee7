// Offline, every credential is taken to exist, and to be usable. The placeholder stands for each.
import { PLACEHOLDER } from "../../crds/names.ts";
import type { State } from "../../dataplane/assess/facts.ts";
import { namesOf, whatOf } from "../../lib/policy/match/action-names.ts";
import { actionsOf } from "../../lib/policy/match/catalog.ts";
import type { AllowConfig, ClusterConfig, NamespaceConfig, TargetConfig } from "../../lib/policy/model/config.ts";
import type { CredentialConfig } from "../../lib/policy/model/credential-config.ts";
import { ASSUMED, type Past, type PastAction } from "../../lib/policy/model/history.ts";
import { suggestion } from "../../lib/policy/model/nearest.ts";
import { fieldsOf, templatesOf } from "../../lib/policy/model/template.ts";
import { UNSPECIFIED } from "../../lib/policy/rules/weigh.ts";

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

/** The history of a sandbox that has done these actions after its real past. Gives what is wrong instead, if one is no action. */
export function assumedHistory(targets: TargetConfig[], did: string[], past?: Past): State["histories"] | string {
  const idsOf = (target: TargetConfig): string[] => [...actionsOf(target).map(({ id }) => id), UNSPECIFIED];
  const done: PastAction[] = [...(past?.done ?? [])];
  for (const written of did) {
    const found = targets.flatMap((target) =>
      (target.kind === "MCPServer" ? [written.slice(target.name.length + 1)] : idsOf(target))
        .filter((id) => /^[^*]+$/.test(id) && namesOf(target, id).includes(written))
        .flatMap((id) => namesOf(target, id).map((name) => ({ name, what: whatOf(target, id), at: ASSUMED }))),
    );
    if (found.length === 0) {
      const known = targets.flatMap((target) => (target.kind === "MCPServer" ? `${target.name}.TOOL` : idsOf(target)));
      const hint = written.includes("*")
        ? "; name one action, and not a pattern"
        : suggestion(written, [...new Set(known)]);
      return `no app or MCP server has the action "${written}"${hint}`;
    }
    done.push(...found);
  }
  return {
    of: (_, patterns) => ({ patterns, done, doubt: past?.doubt }),
    mayLoad: () => false,
    unrecorded: () => undefined,
  };
}
