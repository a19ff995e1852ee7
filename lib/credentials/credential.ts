import type { TargetRef } from "../../crds/gated-action-policy.ts";
import type { Fields, OAuthConfig, PersonalConfig } from "../policy/model/credential-config.ts";

export interface Owner {
  namespaceUid: string;
  user: string;
  target: TargetRef;
}

/** A user's own credential for one target. */
export interface UserCredential {
  /** What the templates can read. A refresh token is never among them. */
  fields: Fields;
  /** Where it was meant to go when it was stored. */
  destinations: string[];
  grant?: OAuthGrant;
}

/** Times are in milliseconds since 1970. A token with no `expiresAt` never expires. */
export interface Lifetime {
  issuedAt: number;
  /** When to get the next. */
  dueAt?: number;
  expiresAt?: number;
}

export interface OAuthGrant extends Lifetime {
  refreshToken?: string;
  /** Null if the provider has not said. */
  scopes: string[] | null;
  /** The configured client and endpoints that it belongs to. */
  issuedTo: string;
  /** As it was when the grant was stored, so that an edit of the app cannot have its tokens sent elsewhere. */
  revokeUrl?: string;
  /** What discovery found, so that a refresh token goes only to the server that issued it. */
  discovered?: Partial<OAuthConfig>;
}

export function ownerKey({ namespaceUid, user, target }: Owner): string {
  return JSON.stringify([namespaceUid, user, target.kind, target.name]);
}

export function issuedTo({ managed, client, tokenUrl, firstTokenUrl }: OAuthConfig): string {
  return JSON.stringify([managed, client?.id, firstTokenUrl ?? tokenUrl]);
}

/** Whether a credential was stored for the target as it is configured now. If not, its user reads as disconnected. */
export function fits({ fields, destinations, grant }: UserCredential, config: PersonalConfig): boolean {
  // While the client's Secret is missing, its id cannot be compared, and nothing is sent anyway.
  const sameClient = !grant || config.fault || (config.oauth && grant.issuedTo === issuedTo(config.oauth));
  return (
    Boolean(sameClient) &&
    config.destinations.every((destination) => destinations.includes(destination)) &&
    config.required.every((name) => Object.hasOwn(fields, name))
  );
}

const MARGIN_MS = 120_000;
/** A sandbox can provoke a 401, so the origin's word replaces a token only this often. */
const MIN_AGE_MS = 60_000;

/** A renewed token that lives less than twice the margin is due at half time, or each request would renew it. */
export function lifetime(issuedAt: number, seconds: number | undefined, renewed: boolean): Lifetime {
  if (seconds === undefined) return { issuedAt };
  const expiresAt = issuedAt + seconds * 1000;
  return { issuedAt, expiresAt, dueAt: expiresAt - (renewed ? Math.min(MARGIN_MS, seconds * 500) : MARGIN_MS) };
}

export const hasExpired = ({ expiresAt = Infinity }: Lifetime): boolean => Date.now() >= expiresAt;

/** `rejected` says that the origin has answered the token with a 401. */
export function isDue({ issuedAt, dueAt = Infinity }: Lifetime, rejected = false): boolean {
  return Date.now() >= (rejected ? Math.min(dueAt, issuedAt + MIN_AGE_MS) : dueAt);
}
