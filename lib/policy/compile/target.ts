import type { Catalog } from "../../../crds/catalog.ts";
import type { Action, ExternalApp, ExternalAppSpec } from "../../../crds/external-app.ts";
import type { MCPServer } from "../../../crds/mcp-server.ts";
import { actionsOf, CATALOGS, catalogOf, lookupsOf } from "../match/catalog.ts";
import { hostParameters, otherUrlsOf, place, unmount } from "../match/catalog-urls.ts";
import { formatUrl, parseUrl } from "../match/url-pattern.ts";
import type { TargetConfig, UrlPattern } from "../model/config.ts";
import { nearest } from "../model/nearest.ts";
import type { FieldPath, Report } from "../model/problem.ts";
import { selectsAll } from "../model/selector.ts";
import { fill } from "../model/template.ts";
import { awsActions } from "./aws-actions.ts";
import { checkBodyActions } from "./check-auth.ts";
import { checkLookup, checkResource } from "./check-lookup.ts";
import { checkMatch } from "./check-match.ts";
import { checkUsage } from "./check-usage.ts";
import { compileCredential } from "./credential.ts";
import type { CredentialContext } from "./credential-context.ts";

/** Everything on the hosts that a broken URL seems to mean, so that a typing error opens nothing. */
function salvage(text: string): UrlPattern[] {
  const authority = /^(?:[a-z]*:\/+)?(?:[^/]*@)?(?:\*\.?)?([^/?#*]*)/i.exec(text.trim())?.[1];
  return ["https", "http"].flatMap((scheme) => {
    const url = parseUrl(`${scheme}://${authority}/*`);
    return typeof url === "string" ? [] : [url];
  });
}

function compileUrl(
  text: string,
  path: FieldPath,
  check: (url: UrlPattern) => string | undefined,
  report: Report,
): UrlPattern[] {
  const url = parseUrl(text);
  const message = typeof url === "string" ? url : check(url);
  if (typeof url !== "string" && message === undefined) return [{ ...url, path: url.path || "/" }];
  report({ severity: "invalid", reason: "InvalidUrl", path, message: message ?? "" });
  return salvage(text);
}

function checkActions(actions: Action[], urls: UrlPattern[], report: Report): void {
  for (const [index, action] of actions.entries()) {
    for (const [at, match] of action.match.entries()) {
      const fault = checkMatch(match, urls);
      if (!fault) continue;
      const path = ["spec", "actions", index, "match", at, fault.field];
      report({ severity: "invalid", reason: "InvalidRoute", path, message: fault.message });
    }
  }
}

function checkLookups(own: Pick<TargetConfig, "provider" | "actions" | "lookups">, report: Report): void {
  const invalid = (message: string, ...path: FieldPath): void =>
    report({ severity: "invalid", reason: "InvalidLookup", path: ["spec", ...path], message });
  for (const [index, lookup] of (own.lookups ?? []).entries()) {
    const fault = checkLookup(lookup, actionsOf(own));
    if (fault) invalid(fault.message, "lookups", index, fault.field);
  }
  for (const [index, action] of own.actions.entries()) {
    const message = checkResource(action, lookupsOf(own));
    if (message) invalid(message, "actions", index, "resource");
  }
}

/** A misspelt provider is taken for the one that it seems to mean, so that the hosts of that one are closed. */
function findCatalog(provider: string, report: Report): Catalog | undefined {
  if (provider === "custom" || CATALOGS.has(provider)) return catalogOf(provider);
  const names = [...CATALOGS.keys(), "custom"];
  const guess = nearest(provider, names);
  const message = `there is no provider "${provider}"; ${guess ? `did you mean "${guess}"?` : `choose from ${names.join(", ")}`}`;
  report({ severity: "invalid", reason: "UnknownProvider", path: ["spec", "provider"], message });
  return catalogOf(guess);
}

/** Fills in from the catalog what the app leaves out. */
function withCatalog(spec: ExternalAppSpec, catalog: Catalog, report: Report): ExternalAppSpec {
  const { displayName, auth, env, urls, git } = catalog;
  const labels = spec.urls ? undefined : hostParameters(catalog, spec.parameters ?? {}, report);
  return {
    ...spec,
    displayName: spec.displayName ?? displayName,
    urls: labels ? [...urls, ...(git?.urls ?? [])].map((url) => fill(url, labels)) : spec.urls,
    parameters: { ...spec.parameters, ...labels },
    auth: spec.auth ?? auth,
    env: spec.env ?? env,
    placeholder: spec.placeholder ?? catalog.placeholder,
  };
}

export type Sources = Pick<CredentialContext, "secrets" | "cluster">;

type AnyApp = Pick<ExternalApp, "metadata" | "spec"> & { kind: "ExternalApp" | "ClusterExternalApp" };

export function compileApp({ kind, metadata, spec: written }: AnyApp, sources: Sources, report: Report): TargetConfig {
  const catalog = findCatalog(written.provider, report);
  const spec = catalog ? withCatalog(written, catalog, report) : written;
  const needsPath = (url: UrlPattern): string | undefined =>
    url.path === "" ? `the URL has no path; write ${formatUrl(url)}/* for everything on the host` : undefined;
  const urls = (spec.urls ?? [])
    .flatMap((text, index) => compileUrl(text, ["spec", "urls", index], needsPath, report))
    .map((url) => (catalog ? place(catalog, url) : url));
  if (catalog && !written.urls) urls.push(...otherUrlsOf(catalog));
  // Requests are matched by the catalog's spelling of their path, so the app's own routes are respelt to meet them.
  const mounts = urls.flatMap((url) => url.mounts ?? []).sort((one, other) => other.length - one.length);
  const actions = (spec.actions ?? []).map((action) => ({
    ...action,
    match: action.match.map((match) => ({ ...match, path: unmount(match.path, mounts) })),
  }));
  const unmounted = urls.map((url) => ({ ...url, path: unmount(url.path, url.mounts) }));
  checkActions(actions, [...urls, ...unmounted], report);
  if (spec.auth?.aws) actions.push(...awsActions(urls));
  const provided = { provider: catalog && spec.provider, actions, lookups: spec.lookups };
  checkLookups(provided, report);
  const usage = spec.usage?.map((entry) => ({
    ...entry,
    for: entry.for.map((name) => name.replace(/\/.*/, (path) => unmount(path, mounts))),
  }));
  for (const [index, entry] of (usage ?? []).entries()) {
    const fault = checkUsage(entry, actionsOf(provided));
    const path = ["spec", "usage", index, fault?.field ?? ""];
    if (fault) report({ severity: "invalid", reason: "InvalidUsage", path, message: fault.message });
  }
  if (spec.passCredentials && (spec.auth ?? spec.oauth ?? spec.credentials ?? spec.credentialPlaces)) {
    const message = "it goes with no provider, auth, oauth, credentials or credentialPlaces; keep those or this";
    report({ severity: "invalid", reason: "InvalidAuth", path: ["spec", "passCredentials"], message });
  }
  if (written.auth?.body) checkBodyActions(written.auth.body, actionsOf(provided), report);
  return {
    kind,
    name: metadata.name,
    displayName: spec.displayName ?? metadata.name,
    ...provided,
    urls,
    podSelector: selectsAll(spec.podSelector) ? undefined : spec.podSelector,
    matching: spec.matching,
    usage,
    policies: [],
    credential: compileCredential(spec, {
      ...sources,
      namespace: metadata.namespace,
      urls,
      written,
      catalog,
      report,
    }),
    credentialPlaces: spec.credentialPlaces,
    passCredentials: spec.passCredentials || undefined,
    env: spec.env ?? [],
    placeholder: spec.placeholder,
  };
}

export function compileServer({ metadata, spec }: MCPServer, sources: Sources, report: Report): TargetConfig {
  const exact = (url: UrlPattern): string | undefined =>
    url.prefix ? "an MCP server has one endpoint; write its URL without *" : undefined;
  const urls = compileUrl(spec.url, ["spec", "url"], exact, report);
  const context = { ...sources, namespace: metadata.namespace, urls, written: spec, report };
  return {
    kind: "MCPServer",
    name: metadata.name,
    displayName: spec.displayName ?? metadata.name,
    urls,
    users: spec.users,
    trustToolChanges: spec.trustToolChanges,
    actions: [],
    policies: [],
    credential: compileCredential(spec, { ...context, resource: urls.map(formatUrl).join() }),
    credentialPlaces: spec.credentialPlaces,
    env: [],
  };
}
