// Tells the targets whose URLs cover the same requests.
import { formatOrigin } from "../../http/request.ts";
import { nameOf } from "../match/policy-set.ts";
import { coversLeniently, formatUrl, includes, lengthOf } from "../match/url-pattern.ts";
import type { ClusterTarget, TargetConfig, UrlPattern } from "../model/config.ts";
import type { Report } from "../model/problem.ts";
import { mayBothSelect } from "../model/selector.ts";

export interface Claimant {
  target: ClusterTarget;
  report: Report;
}

type Claim = Claimant & { url: UrlPattern };

export const urlField = ({ kind }: TargetConfig): string[] => ["spec", kind === "MCPServer" ? "url" : "urls"];

/** Whether `outer` is the shorter URL, and covers some request of `inner`. */
function surrounds(outer: UrlPattern, inner: UrlPattern): boolean {
  if (lengthOf(outer) >= lengthOf(inner)) return false;
  // Any URL with a * has git's requests below it.
  return coversLeniently({ ...outer, git: outer.git && !inner.prefix }, inner.path);
}

/** Whether one sandbox can have both. */
const meet = (one: ClusterTarget, other: ClusterTarget): boolean =>
  one !== other &&
  mayBothSelect(one.podSelector, other.podSelector) &&
  mayBothSelect(one.namespaceSelector, other.namespaceSelector);

const selectionOf = ({ podSelector, namespaceSelector }: ClusterTarget): string =>
  JSON.stringify([podSelector ?? {}, namespaceSelector ?? {}]);

/**
 * A provider's other host is left to a target that names it, such as a second app with a key for that region. An app
 * has none if some rule holds on one of its hosts alone, since another name for that host would lead around the rule.
 */
export function yieldOtherHosts(claimants: Claimant[]): void {
  const written = new Map<string, { target: TargetConfig; url: UrlPattern }[]>();
  for (const { target } of claimants)
    for (const url of target.urls.filter(({ other }) => !other))
      written.set(formatOrigin(url), [...(written.get(formatOrigin(url)) ?? []), { target, url }]);
  for (const { target } of claimants.filter((any) => any.target.urls.some(({ other }) => other))) {
    const isShared = (own: UrlPattern): boolean =>
      (written.get(formatOrigin(own)) ?? []).some(
        (any) => any.target !== target && (surrounds(own, any.url) || surrounds(any.url, own)),
      );
    const bound =
      target.actions.some(({ match }) => match.some(({ host }) => host)) ||
      target.urls.some((url) => !url.other && isShared(url));
    target.urls = target.urls.filter((url) => !url.other || !(bound || written.has(formatOrigin(url))));
  }
}

/** The data plane refuses the requests that a tie covers, so both sides are told. Of a nested pair, the inner is. */
export function reportOverlaps(claimants: Claimant[]): void {
  const origins = new Map<string, Map<string, Claim[]>>();
  for (const { target, report } of claimants) {
    for (const url of target.urls) {
      const urls = origins.get(formatOrigin(url)) ?? new Map<string, Claim[]>();
      const tied = urls.get(formatUrl(url)) ?? [];
      if (tied.at(-1)?.target !== target) tied.push({ target, report, url });
      origins.set(formatOrigin(url), urls.set(formatUrl(url), tied));
    }
  }
  const warned = new Set<TargetConfig>();
  for (const urls of origins.values()) {
    const all = [...urls.values()].flat().sort((one, other) => lengthOf(other.url) - lengthOf(one.url));
    for (const [text, tied] of urls) {
      for (const { target, report, url } of tied) {
        const path = urlField(target);
        const rival = tied.find((other) => meet(other.target, target));
        if (rival && selectionOf(rival.target) !== selectionOf(target)) {
          const message = `${nameOf(rival.target)} also claims ${text}, so requests to it are refused in a sandbox that both select`;
          report({ severity: "notice", reason: "UrlConflict", path, message });
        } else if (rival) {
          const message = `${nameOf(rival.target)} also claims ${text}, so requests to it are refused; change or disable one`;
          report({ severity: "invalid", reason: "UrlConflict", path, message });
        }
        if (rival || warned.has(target)) continue;
        const outer = all.find((other) => surrounds(other.url, url) && meet(other.target, target));
        if (!outer) continue;
        warned.add(target);
        const message = `${text} lies inside ${formatUrl(outer.url)} of ${nameOf(outer.target)}; what that denies, asks for or limits holds here too`;
        report({ severity: "notice", reason: "UrlOverlap", path, message });
      }
    }
  }
}

/** A shared app owns every request under its URLs, however long a tenant's are. */
export function reportShadowed(own: Claimant[], shared: Claimant[]): void {
  const claims = shared.flatMap(({ target }) => target.urls.map((url) => ({ target, url })));
  for (const { target, report } of own) {
    const claim = claims.find((any) => target.urls.some((url) => includes(any.url, url)) && meet(any.target, target));
    if (!claim) continue;
    const message = `requests to ${formatUrl(claim.url)} get the credential of ${nameOf(claim.target)}, and never this one's; what this denies, asks for or limits holds there too`;
    report({ severity: "notice", reason: "SharedUrl", path: urlField(target), message });
  }
}
