// What an EgressPolicy's presets cover. A request that they do not cover is left to the rules with a host.
import type { Catalog } from "../../../crds/catalog.ts";
import type { Endpoint } from "../../endpoint.ts";
import type { RequestHead } from "../../http/request.ts";
import { memoize } from "../../memoize.ts";
import { catalogOf } from "../match/catalog.ts";
import { methodReadings } from "../match/method-override.ts";
import { pathReadings } from "../match/path-readings.ts";
import type { PolicySet } from "../match/policy-set.ts";
import { covers, parseUrl } from "../match/url-pattern.ts";
import { type AllowConfig, type ClusterConfig, type EgressConfig, isFloor, type UrlPattern } from "../model/config.ts";
import { attribute, pathsOf } from "./attribute.ts";

/** npm posts the names of the packages on each install, to hear of their advisories. */
const AUDIT = /\/-\/npm\/v1\/security\/(advisories\/bulk|audits(\/quick)?)$/;

/** Go's proxies fetch a module from the host that its path begins with. These hosts show a stranger nothing of that. */
const MODULE_HOSTS = new Set([
  ...["github.com", "gitlab.com", "bitbucket.org", "codeberg.org", "gopkg.in", "golang.org", "google.golang.org"],
  ...["cloud.google.com", "k8s.io", "sigs.k8s.io", "go.uber.org", "go.opentelemetry.io", "go.etcd.io", "go.yaml.in"],
]);

/** Whether a registry would pass the path on to a host that may be a stranger's. */
function isRelayed(path: string, registry: UrlPattern): boolean {
  const rest = path.slice(registry.path.length - 1).replace(/\/sumdb\/[^/]+(?=\/lookup\/)/, "");
  const module = /^(.*?)(?:\/(?:@|%40)(?:v\/|latest$))|\/lookup(\/.*)/is.exec(rest);
  const host = (module?.[1] ?? module?.[2])?.split("/").find((segment) => /\.|%2e/i.test(segment));
  return host !== undefined && !MODULE_HOSTS.has(host);
}

export interface PresetScope {
  cluster: Pick<ClusterConfig, "registries">;
  egress: EgressConfig;
  policySet: PolicySet;
}

const downloadsOf = memoize(({ downloads = [] }: Catalog) =>
  downloads.map(parseUrl).filter((url) => typeof url !== "string"),
);

const downloadsIn = memoize(({ config }: PolicySet): UrlPattern[] => {
  const catalogs = config.targets.flatMap((any) => (!any.closed && !isFloor(any) && catalogOf(any.provider)) || []);
  return [...new Set(catalogs)].flatMap(downloadsOf);
});

/** The URLs under which a preset allows reading. */
function readable({ cluster, policySet }: PresetScope, { preset }: AllowConfig): UrlPattern[] {
  return preset === "packages" ? (cluster.registries ?? []) : downloadsIn(policySet);
}

const isAt = (url: Endpoint, { host, port }: Endpoint): boolean => url.host === host && url.port === port;

/** The presets that cover some request to a host. Each needs the gate to read the request. */
export function presetsAt(scope: PresetScope, endpoint: Endpoint): AllowConfig[] {
  const { egress, policySet } = scope;
  return egress.allow.filter((rule) => {
    if (rule.preset === "apps" && policySet.claims(endpoint).length > 0) return true;
    return rule.preset && egress.trustCA && readable(scope, rule).some((url) => isAt(url, endpoint));
  });
}

export const isRead = (request: RequestHead): boolean =>
  !request.hasBody &&
  !request.upgrade &&
  methodReadings(request).every((method) => method === "GET" || method === "HEAD");

export function presetCovers(scope: PresetScope, rule: AllowConfig, request: RequestHead): boolean {
  if (rule.preset === "apps") {
    // Whatever is not clearly one target's is refused when it is judged.
    const attribution = attribute(scope.policySet, request);
    if (attribution.kind !== "unowned" && (attribution.kind !== "owned" || attribution.contained)) return true;
  }
  const { origin } = request;
  const urls = readable(scope, rule).filter((url) => isAt(url, origin) && url.scheme === origin.scheme);
  const paths = pathReadings(pathsOf(request));
  if (
    !paths?.every((path) =>
      urls.some((url) => covers(url, path) && !(rule.preset === "packages" && isRelayed(path, url))),
    )
  )
    return false;
  const audits = rule.preset === "packages" && methodReadings(request).join() === "POST";
  return isRead(request) || (audits && paths.every((path) => AUDIT.test(path)));
}
