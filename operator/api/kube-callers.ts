// Callers with a Kubernetes token: TokenReview says who they are, SubjectAccessReview what they may do.
import { createHash } from "node:crypto";
import { LRUCache } from "lru-cache";
import { GROUP } from "../../crds/names.ts";
import type { KubeClient } from "../../lib/kube/client.ts";
import { ACCESS_REVIEWS, TOKEN_REVIEWS } from "../../lib/kube/objects.ts";
import type { Authenticate, Caller, Permission } from "./caller.ts";

/** A token for this audience is worthless at the API server, and the API server's tokens are worthless here. */
const AUDIENCE = "tidegate";

interface User {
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
export function kubeCallers(client: KubeClient, cacheMs = 10_000): Authenticate {
  const callers = remembered<Caller | undefined>(cacheMs);
  const rights = remembered<boolean>(cacheMs);

  async function reviewToken(token: string): Promise<Caller | undefined> {
    const { status } = await client.create<TokenReview>(TOKEN_REVIEWS, { spec: { token, audiences: [AUDIENCE] } });
    // An authenticator that knows nothing of audiences accepts a token without naming ours.
    if (!status?.authenticated || !status.user || !status.audiences?.includes(AUDIENCE)) return undefined;
    const { user } = status;
    return {
      name: user.username,
      groups: user.groups ?? [],
      may: (permission) => rights(JSON.stringify([user, permission]), () => reviewAccess(user, permission)),
    };
  }

  async function reviewAccess({ username, uid, groups, extra }: User, permission: Permission): Promise<boolean> {
    const [resource, subresource] = permission.resource.split("/");
    const { namespace, verb } = permission;
    const resourceAttributes = { group: GROUP, namespace, verb, resource, subresource };
    const spec = { user: username, uid, groups, extra, resourceAttributes };
    const { status } = await client.create<{ status?: { allowed?: boolean } }>(ACCESS_REVIEWS, { spec });
    return status?.allowed === true;
  }

  return async (token) => (token ? callers(token, () => reviewToken(token)) : undefined);
}

/** Shares one answer among all who ask the same within `ttl`. A failure is not kept, and neither is the question. */
function remembered<T>(ttl: number): (question: string, ask: () => Promise<T>) => Promise<T> {
  const answers = new LRUCache<string, Promise<T>>({ max: 10_000, ttl });
  return (question, ask) => {
    const key = createHash("sha256").update(question).digest("base64");
    const known = answers.get(key);
    if (known) return known;
    const answer = ask();
    answers.set(key, answer);
    answer.catch(() => answers.delete(key));
    return answer;
  };
}
