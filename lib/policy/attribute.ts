import { type RequestHead, splitTarget } from "../http/request.ts";
import { unmount } from "./catalog-urls.ts";
import { findGitSite } from "./git-site.ts";
import { pathReadings } from "./path-readings.ts";
import type { Claim, Rulebook, Target } from "./rulebook.ts";
import { covers, coversLeniently, lengthOf } from "./url-pattern.ts";

export type Attribution =
  { kind: "unowned"; onMcpOrigin: boolean } | { kind: "unreadable" } | { kind: "contested"; targets: Target[] } | Owned;

export interface Owned {
  kind: "owned";
  target: Target;
  /** The paths that an origin might take the request for, as the target's routes spell them. */
  readings: string[];
  /** Whether every reading stays inside the target's URLs. Without that, no credential goes out. */
  contained: boolean;
}

// IIS and several PHP frameworks route by these headers instead of the request line.
const PATH_OVERRIDE = /^x[-_](original|rewrite)[-_]ur[il]$/i;

function pathsOf({ target, headers }: RequestHead): string[] {
  const overrides = headers.flatMap(([name, value]) =>
    PATH_OVERRIDE.test(name) ? [value.replace(/^(\w+:\/\/[^/]*)?\/?/, "/")] : [],
  );
  return [target, ...overrides].map((any) => splitTarget(any).path);
}

/** The targets of the longest claim. More than one is a tie. */
function longest(claims: Claim[]): Target[] {
  const [first] = claims;
  return claims.filter(({ url }) => first && lengthOf(url) === lengthOf(first.url)).map(({ target }) => target);
}

/** Finds the target that owns a request, under every reading of its path. */
export function attribute(rulebook: Rulebook, request: RequestHead): Attribution {
  const { origin } = request;
  const claims = rulebook.claims(origin).filter(({ url }) => url.scheme === origin.scheme);
  if (claims.length === 0) return { kind: "unowned", onMcpOrigin: false };
  const readings = pathReadings(pathsOf(request));
  if (!readings) return { kind: "unreadable" };

  const owners = new Set<Target>();
  let contained = true;
  for (const reading of readings) {
    const strict = longest(claims.filter(({ url }) => covers(url, reading)));
    const lenient = longest(claims.filter(({ url }) => coversLeniently(url, reading)));
    for (const owner of [...strict, ...lenient]) owners.add(owner);
    contained &&= strict.length > 0;
  }
  const [target, ...rivals] = owners;
  if (!target) return { kind: "unowned", onMcpOrigin: claims.some((claim) => claim.target.kind === "MCPServer") };
  if (rivals.length > 0) return { kind: "contested", targets: [...owners] };
  if (!target.provider) return { kind: "owned", target, readings, contained };
  const respell = (reading: string): string => {
    const path = unmount(reading, claims.find(({ url }) => coversLeniently(url, reading))?.url.mounts);
    // In https://git.example.com/acme/* what looks like a mount is a repository's owner.
    return path !== reading && findGitSite(target.routes, request, request.method, reading) ? reading : path;
  };
  return { kind: "owned", target, readings: readings.map(respell), contained };
}
