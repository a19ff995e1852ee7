// Where a catalog's routes are served: on the provider's own hosts, or wherever an app's urls point.

import type { Catalog } from "../../../crds/catalog.ts";
import type { Auth } from "../../../crds/common.ts";
import { type RequestHead, splitTarget } from "../../http/request.ts";
import { memoize } from "../../memoize.ts";
import type { TargetConfig, UrlPattern } from "../model/config.ts";
import type { Report } from "../model/problem.ts";
import { fieldsOf, fill } from "../model/template.ts";
import { catalogActions, catalogOf } from "./catalog.ts";
import { parseRoute } from "./route.ts";
import { GIT_PATH, overlaps, parseUrl } from "./url-pattern.ts";

const hostOf = (url: string): string => url.replace(/^\w+:\/\//, "").split(/[/?#]/)[0] ?? "";

/** Whether a host is the one in a catalog's URL, with any label in place of a {parameter}. */
function isHostOf(url: string, host: string): boolean {
  const [written, labels] = [hostOf(url).split("."), host.split(".")];
  return written.length === labels.length && written.every((label, at) => label[0] === "{" || label === labels[at]);
}

/** The labels that the catalog's hosts need, each given as it is or cut out of a pasted URL. */
export function hostParameters(
  catalog: Catalog,
  given: Record<string, string>,
  report: Report,
): Record<string, string> | undefined {
  const labels: Record<string, string> = {};
  for (const url of catalog.urls) {
    for (const name of fieldsOf(url)) {
      const host = hostOf((given[name] ?? "").trim().toLowerCase());
      const label = isHostOf(url, host) ? host.split(".")[hostOf(url).split(".").indexOf(`{${name}}`)] : host;
      if (!label || !/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/.test(label)) {
        const example = fill(hostOf(url), { ...labels, [name]: "acme" });
        const message = `${catalog.displayName} needs parameters.${name}, which is one DNS label: acme for ${example}`;
        report({ severity: "invalid", reason: "InvalidParameter", path: ["spec", "parameters", name], message });
        return undefined;
      }
      labels[name] = label;
    }
  }
  return labels;
}

export const otherUrlsOf = memoize(({ otherUrls = [] }: Catalog): UrlPattern[] =>
  otherUrls.map(parseUrl).flatMap((url) => (typeof url === "string" ? [] : { ...url, other: true })),
);

const MAX_MOUNT_DEPTH = 16;

const firstTwoSegments = (path: string): string => path.split("/", 3).join("/");

/** How the catalog's routes begin. One that starts with a parameter would fit any URL, and is left out. */
const beginningsOf = memoize((catalog: Catalog) => {
  const paths = catalogActions(catalog).flatMap(({ match }) => match.map(({ path }) => firstTwoSegments(path)));
  return [...new Set(paths)].filter((path) => !path.startsWith("/{")).map(parseRoute);
});

/** What a URL's path has in front of the catalog's routes: /openai in https://llm.example.com/openai/v1/*. */
function mountOf(catalog: Catalog, url: UrlPattern): string {
  const cuts = [...url.path.matchAll(/\//g)].map(({ index }) => index);
  const fits = (cut: number): boolean => {
    const path = firstTwoSegments(url.path.slice(cut));
    const beginning = { ...url, path, prefix: url.prefix && cut + path.length === url.path.length };
    return beginningsOf(catalog).some((route) => typeof route !== "string" && overlaps(route, beginning));
  };
  return url.path.slice(0, cuts.slice(0, MAX_MOUNT_DEPTH).find(fits) ?? cuts.at(-1));
}

/** Marks a URL on a git host as git's alone, and gives one on a host of the app's own its mounts, longest first. */
export function place(catalog: Catalog, url: UrlPattern): UrlPattern {
  const among = (urls: string[] = []): boolean => urls.some((any) => isHostOf(any, url.host));
  if (among(catalog.urls) || among(catalog.otherUrls)) return url;
  if (among(catalog.git?.urls)) return { ...url, git: true };
  const mounts = new Set([...(catalog.mounts ?? []), mountOf(catalog, url)]);
  return { ...url, mounts: [...mounts].filter(Boolean).sort((one, other) => other.length - one.length) };
}

/** A path as the catalog spells it: without its mount. */
export function unmount(path: string, mounts: string[] = []): string {
  const mount = mounts.find((any) => path.toLowerCase().startsWith(`${any.toLowerCase()}/`));
  return path.slice(mount?.length);
}

/** The target's auth as this request needs it: git takes as a Basic password what the API takes as a bearer token. */
export function authFor({ provider }: Pick<TargetConfig, "provider">, auth: Auth, { target }: RequestHead): Auth {
  const username = catalogOf(provider)?.git?.username;
  if (!username || !GIT_PATH.test(splitTarget(target).path)) return auth;
  const headers = Object.entries(auth.headers ?? {});
  const header = headers.find(([name]) => name.toLowerCase() === "authorization");
  const password = /^(?:bearer|token) (.+)$/i.exec(header?.[1] ?? "")?.[1];
  if (!password) return auth;
  return {
    ...auth,
    headers: Object.fromEntries(headers.filter((any) => any !== header)),
    basic: { username, password },
  };
}
