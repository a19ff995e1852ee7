// A credential that a user types in. No message quotes what was typed, which may be a misplaced secret.
import { misfit } from "../policy/compile/check-auth.ts";
import { tidy } from "../policy/compile/secret.ts";
import type { Fields, PersonalConfig } from "../policy/model/credential-config.ts";
import { issuedTo, lifetime, type UserCredential } from "./credential.ts";

/** With these, a platform can bring in the tokens that it has held so far. */
const GRANT_FIELDS = ["refresh_token", "expires_at"];

/** Returns what is wrong instead, if the fields do not fit the target. */
export function typedCredential(typed: Fields, config: PersonalConfig): UserCredential | string {
  const { required, optional, destinations, oauth, auth, shared, parameters } = config;
  const names = [...required, ...optional];
  const allowed = oauth?.tokenUrl ? [...names, ...GRANT_FIELDS] : names;
  const given = Object.fromEntries(Object.entries(typed).map(([name, value]) => [name, tidy(value)]));
  if (Object.keys(given).some((name) => !allowed.includes(name))) return `The only fields are ${allowed.join(", ")}.`;
  const lacking = required.find((name) => !Object.hasOwn(given, name));
  if (lacking) return `The field ${lacking} is required.`;
  const broken = Object.keys(given).find((name) => /\p{Cs}/u.test(given[name] ?? ""));
  if (broken) return `The field ${broken} holds half of a surrogate pair.`;

  const fields = Object.fromEntries(Object.entries(given).filter(([name]) => names.includes(name)));
  const fault = misfit(auth, { ...shared, ...fields }, parameters);
  if (fault) return `The fields cannot be sent: ${fault.message}.`;
  const { refresh_token: refreshToken, expires_at: expiry } = given;
  if (!oauth || !(refreshToken || expiry)) return { fields, destinations };

  if (config.fault) return `A refresh token cannot be stored while ${config.fault}.`;
  const now = Date.now();
  const seconds = expiry
    ? (Date.parse(/^\d{4}-.+T.+(Z|[+-]\d\d:\d\d)$/.test(expiry) ? expiry : "") - now) / 1000
    : undefined;
  if (Number.isNaN(seconds)) return "The field expires_at must be a time such as 2030-01-31T12:00:00Z.";
  const origin = { issuedTo: issuedTo(oauth), revokeUrl: oauth.revokeUrl };
  const grant = { ...lifetime(now, seconds, false), refreshToken, scopes: null, ...origin };
  return { fields, destinations, grant };
}
