import type { Action, ExternalApp } from "../../crds/external-app.ts";
import type { MCPServer } from "../../crds/mcp-server.ts";
import { compileCredential } from "./compile-credential.ts";
import type { TargetConfig, UrlPattern } from "./config.ts";
import type { FieldPath, Report } from "./problem.ts";
import { type PathRoute, parseRoute } from "./route.ts";
import type { Secrets } from "./secret.ts";
import { formatUrl, parseUrl } from "./url-pattern.ts";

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

/** Whether some path matches both the route and the URL. */
function overlaps({ segments, rest }: PathRoute, url: UrlPattern): boolean {
  const parts = url.path.split("/").slice(1);
  if (!rest && (url.prefix ? parts.length > segments.length : parts.length !== segments.length)) return false;
  return parts.every((part, index) => {
    const segment = segments[index];
    if (!segment) return true;
    const open = url.prefix && index === parts.length - 1;
    if (open && segment.prefix.startsWith(part)) return true;
    return segment.parameter === undefined ? part === segment.prefix : part.startsWith(segment.prefix);
  });
}

function checkActions(actions: Action[], urls: UrlPattern[], report: Report): void {
  for (const [index, action] of actions.entries()) {
    for (const [place, { path, graphql, git, host }] of action.match.entries()) {
      const invalid = (field: string, reason: string, message: string): void =>
        report({ severity: "invalid", reason, path: ["spec", "actions", index, "match", place, field], message });
      const route = parseRoute(path);
      if (typeof route === "string") invalid("path", "InvalidRoute", route);
      else if (urls[0] && !urls.some((url) => overlaps(route, url))) {
        const message = `no request under ${formatUrl(urls[0])} has this path; write the whole path, or add a URL`;
        invalid("path", "InvalidRoute", message);
      }
      if (graphql) invalid("graphql", "Unsupported", "this release cannot read GraphQL; match the path as a whole");
      if (git || host) invalid(git ? "git" : "host", "Unsupported", "this release matches only methods and paths");
    }
  }
}

export function compileApp({ metadata, spec }: ExternalApp, secrets: Secrets, report: Report): TargetConfig {
  if (spec.provider !== "custom") {
    const message = `there is no provider "${spec.provider}" in this release; use custom, with urls and actions`;
    report({ severity: "invalid", reason: "UnknownProvider", path: ["spec", "provider"], message });
  }
  const needsPath = (url: UrlPattern): string | undefined =>
    url.path === "" ? `the URL has no path; write ${formatUrl(url)}/* for everything on the host` : undefined;
  const urls = (spec.urls ?? []).flatMap((text, index) => compileUrl(text, ["spec", "urls", index], needsPath, report));
  checkActions(spec.actions ?? [], urls, report);
  return {
    kind: "ExternalApp",
    name: metadata.name,
    displayName: spec.displayName ?? metadata.name,
    urls,
    actions: spec.actions ?? [],
    policies: [],
    credential: compileCredential(spec, metadata.namespace ?? "", secrets, report),
    env: spec.env ?? [],
  };
}

export function compileServer({ metadata, spec }: MCPServer, secrets: Secrets, report: Report): TargetConfig {
  const exact = (url: UrlPattern): string | undefined =>
    url.prefix ? "an MCP server has one endpoint; write its URL without *" : undefined;
  return {
    kind: "MCPServer",
    name: metadata.name,
    displayName: spec.displayName ?? metadata.name,
    urls: compileUrl(spec.url, ["spec", "url"], exact, report),
    users: spec.users,
    actions: [],
    policies: [],
    credential: compileCredential(spec, metadata.namespace ?? "", secrets, report),
    env: [],
  };
}
