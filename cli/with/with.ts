// Turns the names of providers into manifests and credentials. What the user's files and flags give is left to them.
import type { ExternalApp } from "../../crds/external-app.ts";
import { catalogOf } from "../../lib/policy/match/catalog.ts";
import { soleNamespace } from "../manifests/compile.ts";
import type { ManifestFile } from "../manifests/files.ts";
import { type Manifests, parseManifests } from "../manifests/load.ts";
import { findRepositories, type Repository } from "./checkout.ts";
import { type Credential, describeSource, findCredential } from "./credentials.ts";
import { wantedApps } from "./names.ts";
import { type AppSource, appManifests, CHECKOUT, egressManifest, rulesIn, type WantedApp } from "./resources.ts";

export interface WithOptions {
  with?: string[];
  /** From a recipe. Without manifests, one of its apps must have a credential, or `missing` is the error. */
  agent?: { apps: WantedApp[]; missing: string; reads?: string[] };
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
  secrets: (Credential<AppSource> & { name: string; key: string })[];
  /** For each app that is on, where its credential was found. One from elsewhere is taken for the first kind. */
  sources: AppSource[];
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

function hostsOf({ name, spec, credential = [] }: WantedApp): (string | undefined)[] {
  const catalog = catalogOf(spec?.provider ?? name);
  const places = [catalog, catalog?.git, spec, ...credential.map((source) => source.spec)];
  return [...places.flatMap((place) => place?.urls ?? []), ...(catalog?.otherUrls ?? [])].map(hostOf);
}

/** The files' own app for the provider. One that leads elsewhere must not get the provider's credential. */
function appIn({ apps }: Manifests, app: WantedApp): ExternalApp | undefined {
  const hosts = hostsOf(app);
  return apps.find(
    ({ spec: { provider, urls = [] } }) =>
      provider === (app.spec?.provider ?? app.name) && urls.every((url) => hosts.includes(hostOf(url))),
  );
}

/** Whether the files have taken the app's name, or give one of its hosts a credential in some other way. */
function isServed({ apps, sharedApps, egressPolicies }: Manifests, app: WantedApp): boolean {
  const served = [
    ...[...apps, ...sharedApps].flatMap(({ spec }) => spec.urls ?? []).map(hostOf),
    ...egressPolicies.flatMap(({ spec }) => spec.allow ?? []).flatMap(({ host, secret }) => (secret ? [host] : [])),
  ];
  return apps.some(({ metadata }) => metadata.name === app.name) || hostsOf(app).some((host) => served.includes(host));
}

/** Why the user's key is not for the provider's own host, and their work not meant to go there. */
async function findDetour(app: WantedApp, env: NodeJS.ProcessEnv): Promise<string | undefined> {
  const provider = app.spec?.provider ?? app.name;
  for (const setting of [...(catalogOf(provider)?.with?.elsewhere ?? []), ...(app.elsewhere ?? [])]) {
    const { value } = (await findCredential([setting], env)) ?? {};
    if (!value || [provider, "0", "false"].includes(value.toLowerCase()) || hostsOf(app).includes(hostOf(value)))
      continue;
    const where = [setting.field, describeSource(setting)].filter(Boolean).join(" in ");
    return `${where} leads elsewhere, so no credential goes to ${provider} itself. Write an app for that host and give it with -f, or unset that`;
  }
  return undefined;
}

function howToSupply(name: string, secret: string, sources: string[]): string {
  const looked = sources.length > 0 ? ` in ${sources.join(", ")}` : "";
  const flags = `--secret-from-env ${secret}/${KEY}=VARIABLE or --secret-from-command ${secret}/${KEY}=COMMAND`;
  return `found no credential for ${name}${looked}. ${looked ? "Put it there, or give" : "Give"} ${flags}.`;
}

export async function provide(options: WithOptions, context: WithContext): Promise<Provided> {
  const { files, env, given = [], offline } = context;
  const provided: Provided = { files: [], secrets: [], sources: [], variables: [], notes: [], missing: [] };
  if (!options.with && !options.agent) return provided;
  const own = parseManifests(files, options.namespace);
  const home = options.namespace ?? soleNamespace(own);
  const namespace = home === "default" ? undefined : home;
  own.apps = own.apps.filter(({ metadata }) => metadata.namespace === home);
  const filled = [...given, ...own.secrets.filter((secret) => secret.namespace === home)].map(({ name }) => name);
  const manifests: string[] = [];
  const turnedOn: string[] = [];
  const detours: string[] = [];
  let repositories: Repository[] | undefined;

  for (const app of wantedApps(options.with ?? [], options.agent?.apps ?? [])) {
    const { name } = app;
    const provider = app.spec?.provider ?? name;
    const catalog = catalogOf(provider);
    const written = appIn(own, app);
    const secret = written ? written.spec.credentials?.secretRef?.name : name;
    const sources: AppSource[] =
      app.credential ?? catalog?.with?.credential ?? catalog?.env?.map((variable) => ({ env: variable })) ?? [];
    provided.variables.push(...sources.flatMap((source) => source.env ?? []));
    if (app.optional && !written && isServed(own, app)) continue;
    const looks = !offline && secret !== undefined && !filled.includes(secret);
    const detour = looks ? await findDetour(app, env) : undefined;
    if (detour) {
      (app.optional ? detours : provided.missing).push(`${name}: ${detour}.`);
      continue;
    }
    const found = looks ? await findCredential(sources, env) : undefined;
    if (looks && !found && app.optional) continue;
    turnedOn.push(name);
    const source: AppSource = found?.source ?? sources[0] ?? {};
    provided.sources.push(source);
    if (looks && !found) provided.missing.push(howToSupply(name, secret, sources.map(describeSource)));
    if (looks && found) provided.secrets.push({ ...found, name: secret, key: KEY });
    const notes = found ? [`credential from ${describeSource(found.source)}`] : [];

    if (written) notes.push(`rules from the manifests, which have the app ${written.metadata.name}`);
    else {
      const rules = catalog?.with?.rules ?? [];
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
      const { auth, spec: ofSource } = source;
      const credentials = { secretRef: { name } };
      const spec = { provider, credentials, ...app.spec, ...(auth && { auth }), ...ofSource };
      manifests.push(...appManifests(name, spec, rulesIn(here, rules), namespace));
    }
    if (notes.length > 0) provided.notes.push(`${name}: ${notes.join("; ")}.`);
  }

  if (options.agent && files.length === 0 && !options.agent.apps.some(({ name }) => turnedOn.includes(name)))
    provided.missing.push(detours[0] ?? options.agent.missing);
  provided.notes.push(...detours);
  if (options.agent?.reads && own.egressPolicies.length === 0) manifests.push(egressManifest(options.agent.reads));
  if (manifests.length > 0) provided.files.push({ name: WITH_FILE, text: manifests.join("---\n") });
  return provided;
}

/** For the commands that work offline, and so look for no credential. */
export const offlineManifests =
  (options: WithOptions) =>
  async (files: ManifestFile[]): Promise<ManifestFile[]> =>
    (await provide(options, { files, env: process.env, offline: true })).files;
