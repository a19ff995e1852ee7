// Callers with a Kubernetes token: TokenReview says who they are, SubjectAccessReview what they may do.

import { LRUCache } from "lru-cache";
import { GROUP } from "../../crds/names.ts";
import { sha256 } from "../../lib/digest.ts";
import type { KubeClient } from "../../lib/kube/client.ts";
import { ACCESS_REVIEWS, PODS, pathOf, TOKEN_REVIEWS } from "../../lib/kube/objects.ts";
import { isReserved } from "../../lib/sign-in/oidc.ts";
import { type Authenticate, type Caller, type Permission, partyOf, type Rights, serviceAccountOf } from "./caller.ts";
import { ApiError } from "./errors.ts";
import { Lanes } from "./limits/lanes.ts";

/** A token for this audience is worthless at the API server, and the API server's tokens are worthless here. */
const AUDIENCE = "tidegate";
const CACHE_MS = 10_000;
/**
 * One request can need a review for each namespace, and all callers share the connections to the API server.
 * @limit api :: SubjectAccessReviews of one party at once :: {REVIEWS.atOnce} :: Later ones wait
 */
const REVIEWS = { atOnce: 8, waiting: 50_000, full: "Too many of your permissions are being checked. Retry soon." };

export interface User {
  username: string;
  uid?: string;
  groups?: string[];
  extra?: Record<string, string[]>;
}

interface TokenReview {
  status?: { authenticated?: boolean; audiences?: string[]; user?: User };
}

/**
 * A revoked token or right lasts for up to `cacheMs` more. When a review itself fails, also because the API server
 * refuses the operator's own token, the promise rejects: that is no verdict on the caller.
 */
export function kubeCallers(client: KubeClient, cacheMs = CACHE_MS): Authenticate {
  const callers = remembered<Caller | undefined>(cacheMs);
  const may = reviewer(client, cacheMs);

  async function reviewToken(token: string): Promise<Caller | undefined> {
    const { status } = await client.create<TokenReview>(TOKEN_REVIEWS, { spec: { token, audiences: [AUDIENCE] } });
    // An authenticator that knows nothing of audiences accepts a token without naming ours.
    if (!status?.authenticated || !status.user || !status.audiences?.includes(AUDIENCE)) return undefined;
    return callerFor(status.user, may);
  }

  return async (token) => (token ? callers(token, () => reviewToken(token)) : undefined);
}

/** Callers whom the API server has named. In a token's place, it takes the user as JSON. */
export function kubeUsers(client: KubeClient): (user: string) => Promise<Caller> {
  const may = reviewer(client, CACHE_MS);
  return async (user) => callerFor(JSON.parse(user), may);
}

function callerFor(user: User, may: ReturnType<typeof reviewer>): Caller {
  return { name: user.username, groups: user.groups ?? [], may: (permission) => may(user, permission) };
}

/** Whether a caller's name is that of a service account which some sandbox runs as. */
export async function runsSandbox(client: KubeClient, labelSelector: string, callerName: string): Promise<boolean> {
  const account = serviceAccountOf(callerName);
  if (!account) return false;
  const { namespace, name } = account;
  const query = { labelSelector, fieldSelector: `spec.serviceAccountName=${name}`, limit: "1" };
  return (await client.call<{ items: unknown[] }>({ path: pathOf(PODS, { namespace }), query })).items.length > 0;
}

/** What RBAC grants to people from the identity provider. `prefix` goes before each name, as in Kubernetes' own OIDC. */
export function kubeRights(client: KubeClient, prefix = ""): Rights {
  const may = reviewer(client, CACHE_MS);
  return async ({ name, groups }, permission) => {
    const user = { username: prefix + name, groups: groups.map((group) => prefix + group) };
    return ![user.username, ...user.groups].some(isReserved) && may(user, permission);
  };
}

/**
 * Refuses the service accounts that sandboxes run as, whatever RBAC grants them: a sandbox may hold or mint their
 * tokens, and could approve its own requests by way of an ingress or an accomplice.
 */
export function exceptSandboxes(authenticate: Authenticate, client: KubeClient, labelSelector: string): Authenticate {
  const inUse = remembered<boolean>(CACHE_MS);
  return async (token) => {
    const caller = await authenticate(token);
    if (!caller || !serviceAccountOf(caller.name)) return caller;
    // By token, so that a new sandbox's own token never meets an answer from before the sandbox existed.
    if (!(await inUse(token, () => runsSandbox(client, labelSelector, caller.name)))) return caller;
    throw new ApiError("forbidden", `A sandbox runs as ${caller.name}. Call the API as an account that none does.`);
  };
}

function reviewer(client: KubeClient, cacheMs: number): (user: User, permission: Permission) => Promise<boolean> {
  const rights = remembered<boolean>(cacheMs);
  const lanes = new Lanes(REVIEWS);

  async function reviewAccess({ username, uid, groups, extra }: User, permission: Permission): Promise<boolean> {
    const [resource, subresource] = permission.resource.split("/");
    const { namespace, verb } = permission;
    const resourceAttributes = { group: GROUP, namespace, verb, resource, subresource };
    const spec = { user: username, uid, groups, extra, resourceAttributes };
    const leave = await lanes.enter(partyOf({ name: username }));
    const { status } = await client.create<{ status?: { allowed?: boolean } }>(ACCESS_REVIEWS, { spec }).finally(leave);
    return status?.allowed === true;
  }

  return (user, permission) => rights(JSON.stringify([user, permission]), () => reviewAccess(user, permission));
}

/** Shares one answer among all who ask the same within `ttl`. A failure is not kept, and neither is the question. */
function remembered<T>(ttl: number): (question: string, ask: () => Promise<T>) => Promise<T> {
  const answers = new LRUCache<string, Promise<T>>({ max: 10_000, ttl });
  return (question, ask) => {
    const key = sha256(question);
    const known = answers.get(key);
    if (known) return known;
    const answer = ask();
    answers.set(key, answer);
    answer.catch(() => answers.delete(key));
    return answer;
  };
}
