import { isExtension } from "../../http/headers.ts";
import { type RequestHead, splitTarget } from "../../http/request.ts";
import { unmount } from "../match/catalog-urls.ts";
import { pathReadings } from "../match/path-readings.ts";
import { type Claim, type Claims, rankOf, type Target } from "../match/policy-set.ts";
import { covers, coversLeniently } from "../match/url-pattern.ts";
import { findGitSite } from "../protocols/git/site.ts";

export type Attribution =
  { kind: "unowned"; onMcpOrigin: boolean } | { kind: "unreadable" } | { kind: "contested"; targets: Target[] } | Owned;

/** A request under the URLs of one target. */
export interface Covered {
  target: Target;
  /** The paths that an origin might take the request for, as the target's routes spell them. */
  readings: string[];
  /** Whether every reading stays inside the target's URLs. Without that, no credential goes out. */
  contained: boolean;
}

export interface Owned extends Covered {
  kind: "owned";
  /** The other targets that cover some reading, with a shorter URL. Longest first, after any floors. */
  wider: Covered[];
}

// IIS and several PHP frameworks route by these headers instead of the request line.
export const overridesPath = (name: string): boolean =>
  isExtension(name) && /^x[-_](original|rewrite)[-_]ur[il]$/i.test(name);

export function pathsOf({ target, headers }: RequestHead): string[] {
  const paths = [splitTarget(target).path];
  for (const { 0: name, 1: value } of headers) {
    if (overridesPath(name)) paths.push(splitTarget(value.replace(/^(\w+:\/\/[^/]*)?\/?/, "/")).path);
  }
  return paths;
}

/** Adds the targets of the longest claim that covers a path. More than one is a tie. Says whether there is any. */
function addLongest(owners: Target[], claims: Claim[], reading: string, covering: typeof covers): boolean {
  let longest = -1;
  for (const claim of claims) {
    const { url, target } = claim;
    if (rankOf(claim) < longest) break;
    if (!covering(url, reading)) continue;
    longest = rankOf(claim);
    if (!owners.includes(target)) owners.push(target);
  }
  return longest >= 0;
}

/** The readings without what the target's URLs have in front of its catalog's routes. */
function respelt(target: Target, claims: Claim[], request: RequestHead, readings: string[]): string[] {
  if (!target.provider || !claims.some(({ url }) => url.mounts)) return readings;
  return readings.map((reading) => {
    const claim = claims.find((any) => any.target === target && coversLeniently(any.url, reading));
    const path = unmount(reading, claim?.url.mounts);
    // In https://git.example.com/acme/* what looks like a mount is a repository's owner.
    return path !== reading && findGitSite(target.routes, request, request.method, reading) ? reading : path;
  });
}

function widerThan(owner: Target | undefined, claims: Claim[], request: RequestHead, readings: string[]): Covered[] {
  const wider: Covered[] = [];
  for (const { url, target } of claims) {
    if (target === owner || !readings.some((reading) => coversLeniently(url, reading))) continue;
    if (wider.some((known) => known.target === target)) continue;
    const contained = readings.every((reading) => covers(url, reading));
    wider.push({ target, readings: respelt(target, claims, request, readings), contained });
  }
  return wider;
}

/** Finds the target that owns a request, under every reading of its path. */
export function attribute(policySet: Claims, request: RequestHead): Attribution {
  const { origin } = request;
  const claims = policySet.claims(origin).filter(({ url }) => url.scheme === origin.scheme);
  if (claims.length === 0) return { kind: "unowned", onMcpOrigin: false };
  const readings = pathReadings(pathsOf(request));
  if (!readings) return { kind: "unreadable" };

  const owners: Target[] = [];
  let contained = true;
  for (const reading of readings) {
    if (!addLongest(owners, claims, reading, covers)) contained = false;
    addLongest(owners, claims, reading, coversLeniently);
  }
  const [target] = owners;
  if (!target) return { kind: "unowned", onMcpOrigin: claims.some((claim) => claim.target.kind === "MCPServer") };
  if (owners.length > 1) return { kind: "contested", targets: owners };
  const wider = widerThan(target, claims, request, readings);
  return { kind: "owned", target, readings: respelt(target, claims, request, readings), contained, wider };
}

/** The same with the floors that cover some reading. The first of them stands in for an owner that is lacking. */
export function attributeWithFloors(policySet: Claims, request: RequestHead): Attribution {
  const own = attribute(policySet, request);
  const claims = policySet.floors(request.origin.host);
  if (claims.length === 0 || (own.kind !== "owned" && (own.kind !== "unowned" || own.onMcpOrigin))) return own;
  const readings = pathReadings(pathsOf(request));
  if (!readings) return claims[0]?.target.observes ? own : { kind: "unreadable" };
  const floors = widerThan(undefined, claims, request, readings);
  if (own.kind === "owned") return { ...own, wider: [...floors, ...own.wider] };
  const [first, ...wider] = floors;
  return first ? { kind: "owned", ...first, wider } : own;
}
