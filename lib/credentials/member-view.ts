import type { TargetRef } from "../../crds/gated-action-policy.ts";
import { formatTarget } from "../approvals/approval.ts";
import { formatOrigin } from "../http/request.ts";
import { mayUse } from "../policy/judge/judge.ts";
import { type NamespaceConfig, personalOf, type TargetConfig } from "../policy/model/config.ts";
import type { Store } from "../store/store.ts";
import { fits, hasExpired } from "./credential.ts";
import { type Connection, type Ending, readCredentials, readEndings } from "./stored-credentials.ts";
import { lastAttempts, type Trouble, troubleOf } from "./trouble.ts";

/** What a user may know of a target: never a template or a value. */
export interface MemberApp extends TargetRef {
  displayName: string;
  provider: string | null;
  serviceUrls: string[];
  /** Whether the user has a credential of their own. */
  connected: boolean;
  connectedAt: string | null;
  /** Whether they have stored one that is not used, because it has lapsed or the target has changed. */
  dormant: boolean;
  /** Whose credential their requests get. */
  credential: "user" | "organization" | null;
  /** Null if the provider has not said. */
  grantedScopes: string[] | null;
  /** What an MCP server has asked for besides. Connecting again asks the user for them. */
  wantedScopes: string[];
  /** How they can connect, if they can. */
  connect: "oauth" | "fields" | null;
  fields: { name: string; required: boolean }[];
  /** Why the target cannot be used until an admin mends it. */
  unavailable: string | null;
  /** Set if the gate has had to end their connection, until they connect again or disconnect. */
  ended: Ending | null;
  /** Set if the last request of their sandboxes failed for a cause that they or an admin must see to. */
  trouble: Trouble | null;
}

export function memberApp(target: TargetConfig, stored: Connection | undefined): MemberApp {
  const { credential: organization } = target;
  const personal = personalOf(target);
  const grant = stored?.credential.grant;
  const lapsed = grant && !grant.refreshToken && hasExpired(grant);
  const own = personal && stored && !lapsed && fits(stored.credential, personal) ? stored : undefined;
  const names = personal && !personal.oauth ? [...personal.required, ...personal.optional] : [];
  return {
    kind: target.kind,
    name: target.name,
    displayName: target.displayName,
    provider: target.provider ?? null,
    serviceUrls: [...new Set(target.urls.map(formatOrigin))],
    connected: own !== undefined,
    connectedAt: own?.since.toISOString() ?? null,
    dormant: stored !== undefined && own === undefined,
    credential: own ? "user" : organization.state === "ready" ? "organization" : null,
    grantedScopes: own?.credential.grant?.scopes ?? null,
    wantedScopes: own && !personal?.oauth?.scopes ? own.wantedScopes : [],
    connect: personal ? (personal.oauth ? "oauth" : "fields") : null,
    fields: names.map((name) => ({ name, required: personal?.required.includes(name) ?? false })),
    unavailable: target.closed ?? personal?.fault ?? null,
    ended: null,
    trouble: null,
  };
}

export async function memberApps(store: Store, config: NamespaceConfig, user: string): Promise<MemberApp[]> {
  const stored = await readCredentials(store, config.uid, user);
  const endings = await readEndings(store.db, config.uid, user);
  const attempts = await lastAttempts(store.db, config.uid, user);
  const usable = config.targets.filter((target) => mayUse(target, user));
  return usable.map((target) => {
    const app = memberApp(target, stored.get(formatTarget(target)));
    const ended = (app.connect && endings.get(formatTarget(target))) ?? null;
    return { ...app, ended, trouble: troubleOf(target, attempts, app.connectedAt) };
  });
}
