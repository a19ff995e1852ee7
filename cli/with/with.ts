// Turns the names of providers into manifests and credentials. What the user's files and flags give is left to them.
import type { ExternalApp } from "../../crds/external-app.ts";
import { catalogOf } from "../../lib/policy/match/catalog.ts";
import { soleNamespace } from "../manifests/compile.ts";
import type { ManifestFile } from "../manifests/files.ts";
import { type Manifests, parseManifests } from "../manifests/load.ts";
import { findRepositories, type Repository } from "./checkout.ts";
import { describeSource, findCredential } from "./credentials.ts";
import { wantedApps } from "./names.ts";
import { appManifests, CHECKOUT, egressManifest, rulesIn, type WantedApp, type WantedHosts } from "./resources.ts";

export interface WithOptions {
  with?: (string | WantedApp)[];
  hosts?: WantedHosts;
  namespace?: string;
}

export interface WithContext {
  /** Those of -f. */
  files: ManifestFile[];
  env: NodeJS.ProcessEnv;
  /** The Secrets that flags fill. */
  given?: { name: string }[];
  offline?: boolean;
}

export interface Provided {
  /** One, or none if the files leave nothing to add. It holds no secret. */
  files: ManifestFile[];
  secrets: { name: string; key: string; value: string }[];
  /** Where a credential could have been, and so what a command must not inherit. */
  variables: string[];
  /** For the user: where each credential is from, and in which repositories the rules hold. */
  notes: string[];
  /** For each credential that was not found, how to supply it. */
  missing: string[];
}

export const WITH_FILE = "<with>";
const KEY = "access_token";
const hostOf = (url: string): string | undefined => url.split("/")[2];

/** The files' own app for the provider. One that leads elsewhere must not get the provider's credential. */
function appIn({ apps }: Manifests, { name, spec: { provider = name } = {} }: WantedApp): ExternalApp | undefined {
  const catalog = catalogOf(provider);
  const wanted = [...(catalog?.urls ?? []), ...(catalog?.git?.urls ?? [])].map(hostOf);
  return apps.find(
    ({ metadata, spec }) =>
      spec.provider === provider &&
      (catalog || metadata.name === name) &&
      (!catalog || (spec.urls ?? []).every((url) => wanted.includes(hostOf(url)))),
  );
}

function howToSupply(name: string, secret: string, sources: string[]): string {
  const looked = sources.length > 0 ? ` in ${sources.join(", ")}` : "";
  const flags = `--secret-from-env ${secret}/${KEY}=VARIABLE or --secret-from-command ${secret}/${KEY}=COMMAND`;
  return `found no credential for ${name}${looked}. ${looked ? "Put it there, or give" : "Give"} ${flags}.`;
}

export async function provide(options: WithOptions, context: WithContext): Promise<Provided> {
  const { files, env, given = [], offline } = context;
  const provided: Provided = { files: [], secrets: [], variables: [], notes: [], missing: [] };
  if (!options.with && !options.hosts) return provided;
  const own = parseManifests(files, options.namespace);
  const home = options.namespace ?? soleNamespace(own);
  const namespace = home === "default" ? undefined : home;
  own.apps = own.apps.filter(({ metadata }) => metadata.namespace === home);
  const filled = [...given, ...own.secrets.filter((secret) => secret.namespace === home)].map(({ name }) => name);
  const manifests: string[] = [];
  let repositories: Repository[] | undefined;

  for (const app of wantedApps(options.with ?? [])) {
    const { name } = app;
    const provider = app.spec?.provider ?? name;
    const catalog = catalogOf(provider);
    const written = appIn(own, app);
    const secret = written ? written.spec.credentials?.secretRef?.name : name;
    const sources: NonNullable<WantedApp["credential"]> =
      app.credential ?? catalog?.with?.credential ?? catalog?.env?.map((variable) => ({ env: variable })) ?? [];
    provided.variables.push(...sources.flatMap((source) => source.env ?? []));
    const looks = !offline && secret !== undefined && !filled.includes(secret);
    const found = looks ? await findCredential(sources, env) : undefined;
    if (looks && !found && app.optional) continue;
    if (looks && !found) provided.missing.push(howToSupply(name, secret, sources.map(describeSource)));
    if (looks && found) provided.secrets.push({ name: secret, key: KEY, value: found.value });
    const notes = found ? [`credential from ${describeSource(found.source)}`] : [];

    if (written) notes.push(`rules from the manifests, which have the app ${written.metadata.name}`);
    else {
      const rules = [...(app.rules ?? []), ...(catalog?.with?.rules ?? [])];
      let here: Repository[] = [];
      if (rules.some(({ when }) => when?.includes(CHECKOUT))) {
        const hosts = (catalog?.git?.urls ?? []).map(hostOf);
        repositories ??= await findRepositories(env);
        here = repositories.filter(({ host }) => hosts.includes(host));
        const names = here.map(({ owner, repo }) => `${owner}/${repo}`).join(", ");
        notes.push(
          names ? `this checkout is ${names}` : `no remote here is on ${hosts.join(", ")}, so every write asks`,
        );
      }
      // A credential from a flag is taken for the usual kind.
      const { auth, spec: ofSource } = found?.source ?? sources[0] ?? {};
      const credentials = { secretRef: { name } };
      const spec = { provider, credentials, ...app.spec, ...(auth && { auth }), ...ofSource };
      manifests.push(...appManifests(name, spec, rulesIn(here, rules), namespace));
    }
    if (notes.length > 0) provided.notes.push(`${name}: ${notes.join("; ")}.`);
  }

  if (options.hosts && own.egressPolicies.length === 0) manifests.push(egressManifest(options.hosts));
  if (manifests.length > 0) provided.files.push({ name: WITH_FILE, text: manifests.join("---\n") });
  return provided;
}

/** For the commands that work offline, and so look for no credential. */
export const offlineManifests =
  (options: WithOptions) =>
  async (files: ManifestFile[]): Promise<ManifestFile[]> =>
    (await provide(options, { files, env: process.env, offline: true })).files;
