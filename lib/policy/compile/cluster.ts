import type { EgressPolicy, RuleSecret } from "../../../crds/egress-policy.ts";
import { isCidr } from "../../destination/cidr.ts";
import { canonicalPattern } from "../../destination/host.ts";
import { isFieldValue } from "../../http/headers.ts";
import type { UrlPattern } from "../model/config.ts";
import {
  type ClusterConfig,
  CONFIG_VERSION,
  type EgressConfig,
  MAX_CONFIG_BYTES,
  type RuleSecretConfig,
} from "../model/config.ts";
import { suggestion } from "../model/nearest.ts";
import { type FieldPath, isInvalid, type Problem, type Report, reporter } from "../model/problem.ts";
import { fieldsOf, isMalformed } from "../model/template.ts";
import { checkAllow } from "./check-allow.ts";
import { checkHeaderTemplate } from "./check-auth.ts";
import { checkProvided } from "./check-history.ts";
import { byName } from "./namespace.ts";
import { managedClients } from "./oauth.ts";
import { compilePlatform, type PlatformInput } from "./platform.ts";
import { readSecret, type Secrets, secretMissing } from "./secret.ts";

export interface ClusterInput extends PlatformInput {
  policies: EgressPolicy[];
  /** Those of Tidegate's own namespace. */
  secrets: Secrets;
  /** Named by the platform. */
  internalCidrs: string[];
  /** What the preset `packages` covers. */
  registries?: UrlPattern[];
  /** Discovered: pod, Service and node ranges or addresses. */
  clusterCidrs?: string[];
  /** The names of Tidegate's API and console. Every policy denies them, and `deny` beats `internal`. */
  ownHosts?: string[];
}

function whyNoHost(text: string): string {
  if (text.includes("://")) return "write only the host, without a scheme or path";
  if (isCidr(text)) return "a range is not allowed here; write each address";
  if (/:\d+$/.test(text)) return "write only the host; the port has a field of its own";
  return text.startsWith(".") ? `write *${text} for the names under it` : "write an exact host, *.suffix or *";
}

function compileSecret(secret: RuleSecret, path: FieldPath, secrets: Secrets, report: Report): RuleSecretConfig {
  const { header, template, env, secretKeyRef } = secret;
  const fields = fieldsOf(template);
  const usesValue = fields.length > 0 && fields.every((field) => field === "value") && !isMalformed(template);
  const fault =
    checkHeaderTemplate(header, template) ??
    (usesValue ? undefined : 'write the secret as {value}, such as "Bearer {value}"');
  if (fault) report({ severity: "invalid", reason: "InvalidAuth", path, message: fault });

  const { name, key } = secretKeyRef;
  const at = [...path, "secretKeyRef"];
  const data = readSecret(secrets, name);
  const value = data && Object.hasOwn(data, key) ? data[key] : undefined;
  const usable = value !== undefined && value !== "" && isFieldValue(value);
  if (!data) report(secretMissing(name, undefined, [...at, "name"]));
  else if (value === undefined) {
    const message = `Secret "${name}" has no key "${key}"${suggestion(key, Object.keys(data))}`;
    report({ severity: "waiting", reason: "SecretKeyMissing", path: [...at, "key"], message });
  } else if (!usable) {
    const message = "the value is empty, or has a line break, an outer space or a character outside ASCII";
    report({ severity: "waiting", reason: "SecretValueInvalid", path: [...at, "key"], message });
  }
  return { name, key, header, template, env, value: usable ? value : undefined };
}

function compileEgress({ metadata, spec }: EgressPolicy, secrets: Secrets, report: Report): EgressConfig {
  const invalid = (path: FieldPath, message: string): string => {
    report({ severity: "invalid", reason: "InvalidHost", path: ["spec", ...path], message });
    return "";
  };
  const pattern = (text: string, ...path: FieldPath): string =>
    canonicalPattern(text) ?? invalid(path, whyNoHost(text));
  const exact = (text: string, ...path: FieldPath): string =>
    text.includes("*") ? invalid(path, "an internal entry names one exact host") : pattern(text, ...path);
  const privateHost = (text: string, index: number): string => {
    if (isCidr(text)) return text;
    const marker = "x-namespace-x";
    return pattern(text.replaceAll("{namespace}", marker), "privateMCP", index).replaceAll(marker, "{namespace}");
  };
  return {
    name: metadata.name,
    priority: spec.priority,
    namespaceSelector: spec.namespaceSelector,
    podSelector: spec.podSelector,
    deny: (spec.deny ?? []).map((host, index) => pattern(host, "deny", index)),
    allow: (spec.allow ?? []).map(({ host, secret, ...rule }, index) => ({
      ...rule,
      host: host === undefined ? "" : pattern(host, "allow", index, "host"),
      secret: secret && compileSecret(secret, ["spec", "allow", index, "secret"], secrets, report),
    })),
    internal: (spec.internal ?? []).map(({ host, port, tls }, index) => ({
      host: exact(host, "internal", index, "host"),
      port,
      tls: tls ?? (port === 443 || port === 8443),
    })),
    privateMCP: (spec.privateMCP ?? []).map(privateHost),
    socks5: spec.socks5,
    trustCA: spec.trustCA,
    approvals: spec.approvals,
  };
}

/** A broken policy still selects its sandboxes, so that they do not fall through to a wider one. */
const closed = (policy: EgressConfig, why: string): EgressConfig => ({
  ...policy,
  closed: why,
  deny: [],
  allow: [],
  internal: [],
  privateMCP: [],
});

export function compileCluster(input: ClusterInput): { config: ClusterConfig; problems: Problem[] } {
  const problems: Problem[] = [];
  let room = MAX_CONFIG_BYTES - JSON.stringify([input.internalCidrs, input.clusterCidrs, input.registries]).length;
  function fits(compiled: object, report: Report): boolean {
    const bytes = Buffer.byteLength(JSON.stringify(compiled));
    if (bytes <= room) {
      room -= bytes;
      return true;
    }
    const message = `all cluster-scoped resources together may compile to ${MAX_CONFIG_BYTES / 1024} KiB, and this one no longer fits; shorten its lists`;
    report({ severity: "invalid", reason: "ConfigurationTooLarge", path: ["spec"], message });
    return false;
  }
  const policies = byName(input.policies).sort((one, other) => other.spec.priority - one.spec.priority);
  const egressPolicies = policies.map((policy) => {
    const earlier = problems.length;
    const report = reporter(problems, policy);
    const compiled = compileEgress(policy, input.secrets, report);
    checkAllow(compiled.allow, report);
    compiled.deny.push(...(input.ownHosts ?? []));
    const valid = !problems.slice(earlier).some(isInvalid);
    return valid && fits(compiled, report) ? compiled : closed(compiled, "it is invalid");
  });
  const clients = { managedClients: managedClients(input.secrets) };
  const { sharedApps, floors } = compilePlatform(input, { secrets: input.secrets, cluster: clients }, fits, problems);
  for (const resource of [...(input.sharedApps ?? []), ...(input.floors ?? [])])
    for (const [index, { when }] of (resource.spec.rules ?? []).entries())
      checkProvided(when, ["spec", "rules", index, "when"], reporter(problems, resource));
  const newer = egressPolicies.some(({ allow }) => allow.some(({ policy, when }) => policy === "ASK" || when));
  const config = {
    version: CONFIG_VERSION,
    needsVersion: newer || floors.some(({ observes }) => !observes) ? 2 : undefined,
    ...(sharedApps.length > 0 && { sharedApps }),
    ...(floors.length > 0 && { floors }),
    registries: input.registries,
    egressPolicies,
    ownHosts: input.ownHosts,
    internalCidrs: [...new Set(input.internalCidrs)].sort(),
    clusterCidrs: [...new Set(input.clusterCidrs)].sort(),
    ...clients,
    ipv6: input.internalCidrs.some((cidr) => cidr.includes(":")),
  };
  return { config, problems };
}
