// A tenant chooses the URL and the headers of the calls that Tidegate makes for it, so the platform's floors judge those too.
import type { Origin, RequestHead } from "../http/request.ts";
import { judge } from "../policy/judge/judge.ts";
import { deciderOf } from "../policy/judge/verdict.ts";
import { catalogOf } from "../policy/match/catalog.ts";
import { indexTargets, nameOf, type Target } from "../policy/match/policy-set.ts";
import { selecting } from "../policy/match/selection.ts";
import type { ClusterConfig, Tenant } from "../policy/model/config.ts";

/** Discovery, and the tokens of a GitHub App. */
const STANDARD = /^\/\.well-known\/[\w/-]+$|^(\/api\/v3)?\/app\/installations\/\d+\/access_tokens$/;

/** A floor may well deny a sandbox its provider's tokens, which the gate must still get. */
function isForTokens({ provider }: Target, path: string): boolean {
  const { oauth, firstTokenUrl } = catalogOf(provider) ?? {};
  const urls = [oauth?.tokenUrl, oauth?.revokeUrl, oauth?.scopesUrl, firstTokenUrl];
  return STANDARD.test(path) || urls.some((url) => url?.replace(/^https:\/\/[^/]+/, "") === path);
}

/** Names the floor that would not let the call pass freely. Nobody can be asked about one, and no budget counts it. */
export function floorAgainst(
  cluster: ClusterConfig,
  tenant: Tenant,
  origin: Origin,
  { host, pathname, search }: URL,
  { method = "GET", headers = {}, body }: { method?: string; headers?: Record<string, string>; body?: unknown },
): string | undefined {
  const floors = indexTargets(selecting(cluster.floors, tenant.labels).filter(({ observes }) => !observes));
  const covering = floors.floors(origin.host).map(({ target }) => target);
  const target = pathname + search;
  if (!covering[0] || covering.some((floor) => isForTokens(floor, target))) return undefined;
  const content = body === undefined ? undefined : Buffer.from(String(body));
  const head: RequestHead = {
    ...{ origin, method, target, hasBody: content !== undefined, upgrade: false },
    headers: Object.entries({ ...headers, host }),
  };
  const subject = { labels: {} };
  const assumed = "the gate's own call makes no read";
  const verdict = judge(floors, { request: head, body: content, subject, bare: false, assumed });
  if (verdict.kind === "unowned") return undefined;
  if (verdict.kind !== "verdict") return nameOf(covering[0]);
  return verdict.policy === "ALWAYS" && !verdict.rated?.size ? undefined : nameOf(deciderOf(verdict));
}
