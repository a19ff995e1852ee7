import type { OAuth, OAuthFlow } from "../../../crds/common.ts";
import { isFieldValue, TOKEN } from "../../http/headers.ts";
import { CATALOGS } from "../match/catalog.ts";
import type { Fields, OAuthConfig } from "../model/credential-config.ts";
import { suggestion } from "../model/nearest.ts";
import type { FieldPath, Report } from "../model/problem.ts";
import { fieldsOf, fill } from "../model/template.ts";
import type { CredentialContext } from "./credential-context.ts";
import { readSecret, type Secrets, secretMissing } from "./secret.ts";

const ENDPOINTS = ["authorizeUrl", "tokenUrl", "revokeUrl", "issuer", "scopesUrl"] as const;

const managedSecretName = (provider: string): string => `tidegate-oauth-${provider}`;

/** The platform offers a provider's client to every tenant by keeping a Secret of this name in Tidegate's namespace. */
export function managedClients(secrets: Secrets): Record<string, Fields> {
  return Object.fromEntries(
    [...CATALOGS.keys()].flatMap((provider) => {
      const client = readSecret(secrets, managedSecretName(provider));
      return client ? [[provider, client]] : [];
    }),
  );
}

/** The message never quotes the URL, which might hold a password. */
export function checkEndpoint(text: string | undefined, path: FieldPath, report: Report): void {
  const url = URL.canParse(text ?? "") ? new URL(text ?? "") : undefined;
  if (text === undefined || (url && /^https?:$/.test(url.protocol) && !url.username && !url.password && !url.hash))
    return;
  const message = "write a whole URL that starts with https://, without a user name, a password or a fragment";
  report({ severity: "invalid", reason: "InvalidUrl", path, message });
}

/** What a tenant may not write in a managed app, since it would change where the client or its tokens go. */
function checkManaged(
  parameters: Fields,
  client: Fields | undefined,
  { written, catalog, report }: CredentialContext,
): void {
  const invalid = (path: FieldPath, message: string): void =>
    report({ severity: "invalid", reason: "ManagedApp", path: ["spec", ...path], message });
  if (!catalog?.oauth) {
    invalid(["oauth", "managed"], "only a built-in provider with OAuth can be managed; use clientSecretRef");
    return;
  }
  const fixed = [
    ...(["urls", "auth", "credentials"] as const).filter((name) => written[name]).map((name) => [name]),
    ...Object.keys(written.oauth ?? {}).flatMap((name) => (name === "managed" ? [] : [["oauth", name]])),
  ];
  for (const path of fixed)
    invalid(path, "the platform decides this for a managed app; remove it, or use a client of your own");
  for (const name of client ? new Set(catalog.urls.flatMap(fieldsOf)) : []) {
    if (client?.[name]?.split(/[\s,]+/).includes(parameters[name] ?? "")) continue;
    invalid(["parameters", name], `the platform's client is not for this ${name}; ask the platform team to list it`);
  }
}

/** The catalog's quirks hold for a self-hosted edition too, but its endpoints would give tokens for another host. */
function flowOf(written: OAuthFlow, parameters: Fields, { catalog, urls, report }: CredentialContext): OAuthFlow {
  const elsewhere = urls.some(({ mounts }) => mounts);
  const flow = { ...catalog?.oauth, ...written };
  for (const name of ENDPOINTS) {
    const path = ["spec", "oauth", name];
    const foreign = elsewhere || (written.tokenUrl !== undefined && name !== "authorizeUrl");
    const text = (written[name] ?? (foreign ? undefined : catalog?.oauth?.[name]))?.trim();
    const values = { ...parameters, ...(name === "scopesUrl" && { access_token: "{access_token}" }) };
    const lacking = fieldsOf(text ?? "").find((field) => !Object.hasOwn(values, field));
    if (lacking) report({ severity: "invalid", reason: "InvalidUrl", path, message: `parameters has no "${lacking}"` });
    flow[name] = lacking || text === undefined ? text : fill(text, values);
    if (!lacking) checkEndpoint(flow[name], path, report);
  }
  return flow;
}

/** `fault` says why nobody can connect for now. */
export function compileOAuth(
  written: OAuth,
  parameters: Fields,
  context: CredentialContext,
): { oauth: OAuthConfig; fault?: string } {
  const { namespace, secrets, cluster, resource, report } = context;
  const { clientSecretRef, managed = false, redirectUrl, ...rest } = written;
  const provider = context.written.provider ?? "";
  const name = managed ? managedSecretName(provider) : clientSecretRef?.name;
  const own = clientSecretRef && readSecret(secrets, clientSecretRef.name);
  const keys = managed ? cluster.managedClients?.[provider] : own;
  const invalid = (field: string, message: string): void =>
    report({ severity: "invalid", reason: "InvalidOAuth", path: ["spec", "oauth", field], message });

  const flow = flowOf(rest, parameters, context);
  checkEndpoint(redirectUrl, ["spec", "oauth", "redirectUrl"], report);
  const discovered = resource !== undefined && !flow.authorizeUrl && !flow.tokenUrl;
  if (managed) checkManaged(parameters, keys, context);
  else if (!discovered && !(flow.authorizeUrl && flow.tokenUrl)) {
    invalid(
      flow.authorizeUrl ? "tokenUrl" : "authorizeUrl",
      "set both authorizeUrl and tokenUrl, from the provider's documentation",
    );
  } else if (!discovered && !name)
    invalid("clientSecretRef", "name a Secret with the keys client_id and client_secret");
  if (Object.entries(flow.tokenHeaders ?? {}).some(([header, value]) => !TOKEN.test(header) || !isFieldValue(value))) {
    invalid("tokenHeaders", "a header has a plain name and holds only printable ASCII");
  }
  if (Object.values(flow.keep ?? {}).some((place) => /(^|\.)refresh_token$/.test(place))) {
    invalid("keep", "a refresh token goes only to the token endpoint");
  }

  const firstTokenUrl = flow.tokenUrl && !rest.tokenUrl ? context.catalog?.firstTokenUrl : undefined;
  const oauth = { ...flow, firstTokenUrl, managed, resource, redirectUrl: managed ? keys?.redirect_url : redirectUrl };
  if (name === undefined) return { oauth };
  const path = ["spec", "oauth", managed ? "managed" : "clientSecretRef"];
  if (keys?.client_id)
    return { oauth: { ...oauth, client: { id: keys.client_id, secret: keys.client_secret || undefined } } };
  if (!keys) report(secretMissing(name, managed ? undefined : namespace, path));
  else {
    const message = `Secret "${name}" has no key "client_id"${managed ? "" : suggestion("client_id", Object.keys(keys))}`;
    report({ severity: "waiting", reason: "SecretKeyMissing", path, message });
  }
  return { oauth, fault: "its OAuth client is missing" };
}
