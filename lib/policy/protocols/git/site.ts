// Which of git's HTTP requests a path names, and in which repository: gitprotocol-http(5) and Git LFS's API.
import { valuesOf } from "../../../http/headers.ts";
import { type RequestHead, splitTarget } from "../../../http/request.ts";
import { segmentsOf } from "../../match/path-readings.ts";
import { lenientForms, textOf } from "../../match/route.ts";
import { type ActionRoute, findRoutes, type Hit, type RouteIndex } from "../../match/route-index.ts";

/** "dav" is a write by the dumb protocol, whose requests do not say what a push does. */
type Service = "fetch" | "push" | "lfs" | "dav";

export interface GitSite {
  service: Service;
  method: string;
  repository: string;
  hits: Hit<ActionRoute>[];
  /** False if an origin might take the request for something other than git. */
  exact: boolean;
}

const READS = ["GET", "HEAD"];
const WRITES = ["PUT", "DELETE", "MOVE", "COPY", "MKCOL", "LOCK", "UNLOCK", "PROPPATCH"];
const HASH = "[0-9a-f]{38,64}";

/** How every tail below begins. It spares all other requests the search. */
const ANY_TAIL = /\/\s*(git|info|head|objects|refs|packed-refs)/i;

const TAILS = (
  [
    ["push", ["POST"], "git-receive-pack"],
    ["fetch", ["POST"], "git-upload-(?:pack|archive)|info/lfs/locks/verify"],
    ["lfs", ["POST"], "info/lfs/objects/batch"],
    ["fetch", READS, `info/refs|info/lfs/locks|(?:info/lfs|gitlab-lfs)/objects/${HASH}`],
    [
      "fetch",
      READS,
      `HEAD|objects/(?:info/(?:packs|(?:http-)?alternates)|[0-9a-f]{2}/${HASH}|pack/pack-${HASH}\\.(?:pack|idx))`,
    ],
    ["dav", WRITES, "HEAD|packed-refs|info/refs|refs/.*|objects/(?:info|pack|[0-9a-f]{2})(?:/.*)?"],
  ] satisfies [Service, string[], string][]
).map(([service, methods, tail]) => ({
  service,
  methods,
  strict: new RegExp(`/(?:${tail})$`, "s"),
  lenient: new RegExp(`/(?:${tail})$`, "si"),
}));

/**
 * A {name...} also takes in the host's other pages and its API, where a file may be called git-upload-pack.
 * There a request is git's for certain only if it carries nothing that those could use.
 */
function isOnlyGit({ target, headers, hasBody }: RequestHead, repository: string): boolean {
  const { query } = splitTarget(target);
  if (query !== undefined && /^service=git-(upload|receive)-pack$/.test(query)) return !hasBody;
  const type = valuesOf(headers, "content-type").join();
  if (query === undefined && /^application\/x-git-[a-z-]+-request$/.test(type)) return true;
  return repository.endsWith(".git") && !repository.includes("/-/") && !repository.startsWith("/api/");
}

export function findGitSite(
  { git, matching }: RouteIndex,
  request: RequestHead,
  method: string,
  path: string,
): GitSite | undefined {
  if (!git || !ANY_TAIL.test(path)) return undefined;
  const forms = [path, ...lenientForms(segmentsOf(path)).map((parts) => `/${parts.join("/")}`)];
  for (const form of forms) {
    for (const { service, methods, strict, lenient } of TAILS) {
      // Not every server checks the method of a push.
      const tail = methods.includes(method) || service === "push" ? lenient.exec(form) : null;
      if (!tail) continue;
      const written = form.slice(0, tail.index);
      // git looks for a repository at NAME, NAME.git, NAME/.git and NAME.git/.git.
      const name = written.replace(/(\/?\.git){1,4}\/?$/i, "");
      const hits = findRoutes(git, request.origin.host, segmentsOf(name), matching);
      if (hits.length === 0) continue;
      const plain = methods.includes(method) && strict.test(path) && [name, `${name}.git`].includes(written);
      const sure = ({ exact, route }: Hit<ActionRoute>): boolean =>
        exact && (!route.path.rest || isOnlyGit(request, written));
      const exact = plain && service !== "dav" && hits.some(sure);
      return { service, method, repository: textOf(name.slice(1)), hits, exact };
    }
  }
  return undefined;
}
