// What a sandbox may know of itself. Each field is copied by name, so that nothing new reaches it by accident.
import type { TargetRef } from "../../crds/gated-action-policy.ts";
import { PLACEHOLDER } from "../../crds/names.ts";
import { formatEndpoint } from "../../lib/endpoint.ts";
import type { EntriesOf } from "../../lib/inject/entry.ts";
import { memoize } from "../../lib/memoize.ts";
import { mayUse } from "../../lib/policy/judge/judge.ts";
import { egressUnder } from "../../lib/policy/match/egress-history.ts";
import type { PolicySet, Target } from "../../lib/policy/match/policy-set.ts";
import { formatUrl, includes } from "../../lib/policy/match/url-pattern.ts";
import { type AllowConfig, isFloor, isShared } from "../../lib/policy/model/config.ts";
import { firstOf, type History, NO_HISTORY } from "../../lib/policy/model/history.ts";
import type { Sandbox } from "../../lib/sandbox/sandbox.ts";
import { checkDestination } from "../assess/destination.ts";
import type { State } from "../assess/facts.ts";
import { enforcedPatterns } from "../assess/history.ts";
import type { PolicyContext } from "../assess/identity.ts";
import { type KnownTokens, resolveCredential } from "../credentials/resolve.ts";
import type { OwnBudget } from "./budgets.ts";
import { type OwnAction, ownActions } from "./verdicts.ts";

export type Connection = "user" | "organization" | "not_needed" | "not_connected" | "broken" | "closed";

export interface OwnTarget extends TargetRef {
  displayName: string;
  urls: string[];
  /** Those that the sandbox's EgressPolicy keeps from it. */
  blockedUrls: string[];
  connection: Connection;
  env: string[];
  actions: OwnAction[];
}

export interface OwnCredential {
  hosts: string[];
  header?: string;
  query?: string;
  body?: boolean;
  /** Without one, the gate adds the credential to every request. */
  placeholder?: string;
  env?: string;
}

export interface SelfView {
  namespace: string;
  sandbox: string;
  user: string | null;
  /** What the variables in `env` hold, after a prefix in some apps. It works without that too. */
  placeholder: string;
  approvals: { timeoutSeconds: number; requireSessionTag: boolean };
  targets: OwnTarget[];
  budgets: OwnBudget[];
  credentials: OwnCredential[];
  hosts: Pick<AllowConfig, "host" | "ports" | "methods" | "policy">[];
  /** Where the sandbox may install packages from. */
  registries: string[];
  /** Set if the gate has a parent proxy. `trouble` says why its last tunnel there failed. */
  parentProxy?: { trouble?: string };
  /** The patterns of the actions that change what it may do, each with the time at which it first did one. */
  history?: { action: string; at: string | null }[];
}

/** A change makes a new policy set or sandbox, so an entry never goes stale, and asking in a loop costs little. */
const knownIn = memoize((_: PolicySet) => new WeakMap<Target, WeakMap<Sandbox, Listed>>());

type Listed = { history?: History; actions: OwnAction[] };

function actionsFor(target: Target, { policySet, sandbox, history }: PolicyContext): OwnAction[] {
  const known = knownIn(policySet);
  const bySandbox = known.get(target) ?? new WeakMap<Sandbox, Listed>();
  const earlier = bySandbox.get(sandbox);
  if (earlier && earlier.history === history) return earlier.actions;
  const actions = target.closed ? [] : ownActions(policySet, target, { ...sandbox, history });
  known.set(target, bySandbox.set(sandbox, { history, actions }));
  return actions;
}

function connectionOf(tokens: KnownTokens, context: PolicyContext, target: Target): Connection {
  if (target.closed) return "closed";
  const credential = resolveCredential(tokens, context, target);
  if (credential.kind === "refusal") return credential.detail === "not_connected" ? "not_connected" : "broken";
  if (credential.personal) return "user";
  const { state } = target.credential;
  return state === "ready" ? "organization" : state === "none" ? "not_needed" : "not_connected";
}

function ownTarget(tokens: KnownTokens, context: PolicyContext, target: Target): OwnTarget {
  const { kind, name, displayName, env } = target;
  const urls = (blocked: boolean): string[] =>
    target.urls.filter((url) => (checkDestination(context, url).kind === "refusal") === blocked).map(formatUrl);
  return {
    ...{ kind, name, displayName, urls: urls(false), blockedUrls: urls(true) },
    ...{ connection: connectionOf(tokens, context, target), env, actions: actionsFor(target, context) },
  };
}

function ownCredentials(entriesOf: EntriesOf, { sandbox, policySet, egress }: PolicyContext): OwnCredential[] {
  const entries = entriesOf({ namespaceUid: policySet.config.uid, sandbox: sandbox.id, user: sandbox.user });
  return [
    ...egress.allow.flatMap(({ host, secret }) =>
      secret ? { hosts: [host], header: secret.header, env: secret.env } : [],
    ),
    ...entries.map(({ hosts, header, query, body, placeholder }) => ({
      hosts: hosts.map(({ host, port }) => (port === undefined ? host : formatEndpoint({ host, port }))),
      ...{ header, query, body, placeholder },
    })),
  ];
}

/** Whether shared apps own all of a tenant's target, whose rules then show in theirs. */
const isShadowed = ({ claims }: PolicySet, target: Target): boolean =>
  !isShared(target) &&
  !isFloor(target) &&
  target.urls.every((url) => claims(url).some((any) => isShared(any.target) && includes(any.url, url)));

/** The targets whose rules the sandbox may know of. */
export function usableTargets({ policySet, sandbox }: PolicyContext): Target[] {
  const claims = policySet.config.targets.flatMap(({ urls: [url] }) =>
    url ? [...policySet.claims(url), ...policySet.floors(url.host)] : [],
  );
  const all = [...new Set(claims.map(({ target }) => target))];
  return all.filter((target) => mayUse(target, sandbox.user) && !target.observes);
}

export function selfView({ tokens, entriesOf, parent }: State, context: PolicyContext, budgets: OwnBudget[]): SelfView {
  const { sandbox, policySet, cluster, history = NO_HISTORY } = context;
  const { egress } = egressUnder(context.egress, history);
  const past = enforcedPatterns(context).map((action) => {
    const first = firstOf(history, action);
    return { action, at: first ? new Date(first.at).toISOString() : null };
  });
  const { timeoutSeconds, requireSessionTag } = egress.approvals;
  const targets = usableTargets(context).filter((target) => !isShadowed(policySet, target));
  return {
    namespace: sandbox.namespace,
    sandbox: sandbox.id,
    user: sandbox.user ?? null,
    placeholder: PLACEHOLDER,
    approvals: { timeoutSeconds, requireSessionTag },
    targets: targets.map((target) => ownTarget(tokens, context, target)),
    budgets,
    credentials: ownCredentials(entriesOf, { ...context, egress }),
    history: past.length > 0 ? past : undefined,
    hosts: egress.allow.flatMap(({ host, ports, methods, policy }) =>
      host ? { host, ports, methods, ...(policy === "ASK" && { policy }) } : [],
    ),
    registries: egress.allow.some(({ preset }) => preset === "packages")
      ? (cluster.registries ?? []).map(formatUrl)
      : [],
    parentProxy: parent && { trouble: parent.trouble },
  };
}
