import { LABELS } from "../../crds/names.ts";
import { SYSTEM_NAMESPACE } from "../manifests/compile.ts";
import type { NamedSecret } from "../manifests/load.ts";
import { outputOf } from "../with/credentials.ts";
import type { SecretFromCommand, SecretFromEnv, SecretKey } from "./options.ts";

export interface EnvSecret extends SecretKey {
  value: string;
}

export function readEnvSecrets(flags: SecretFromEnv[], env: NodeJS.ProcessEnv): EnvSecret[] {
  return flags.map(({ variable, ...secret }) => {
    const value = env[variable];
    if (value) return { ...secret, value };
    // After a stray $, the "name" is the secret itself, so only a name that looks like one is repeated.
    const named = /^([A-Z]+|[A-Z\d]*_[A-Z\d_]*)$/.test(variable)
      ? `the variable ${variable}`
      : "the variable named after the =";
    const state = value === undefined ? "is not set; export it, and write its name with no $" : "is empty";
    throw new Error(`--secret-from-env ${secret.name}/${secret.key}: ${named} ${state}.`);
  });
}

/** One at a time, since each may ask for a password. */
export async function readCommandSecrets(flags: SecretFromCommand[], env: NodeJS.ProcessEnv): Promise<EnvSecret[]> {
  const secrets: EnvSecret[] = [];
  for (const { command, ...secret } of flags) {
    const fail = (what: string): never => {
      throw new Error(`--secret-from-command ${secret.name}/${secret.key}: the command ${what}.`);
    };
    const value = await outputOf(command, env, "inherit").catch(({ message }: Error) => fail(message));
    secrets.push({ ...secret, value: value.trim() ? value : fail("printed nothing") });
  }
  return secrets;
}

/** A Secret that names no namespace serves both the sandbox's namespace and EgressPolicies. */
export function withEnvSecrets(secrets: NamedSecret[], added: EnvSecret[], home: () => string): NamedSecret[] {
  const byName = new Map(secrets.map((secret) => [`${secret.namespace}/${secret.name}`, secret]));
  for (const { namespace: named, name, key, value } of added) {
    for (const namespace of named ? [named] : [home(), SYSTEM_NAMESPACE]) {
      const { labels, data } = byName.get(`${namespace}/${name}`) ?? {};
      byName.set(`${namespace}/${name}`, {
        namespace,
        name,
        labels: { ...labels, [LABELS.credential]: "true" },
        data: { ...data, [key]: value },
      });
    }
  }
  return [...byName.values()];
}
