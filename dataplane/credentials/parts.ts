// A target's templates, filled.

import type { Auth } from "../../crds/common.ts";
import { PLACEHOLDER } from "../../crds/names.ts";
import { memoize } from "../../lib/memoize.ts";
import type { CredentialValues } from "../../lib/policy/model/credential-config.ts";
import { fieldsOf, fill } from "../../lib/policy/model/template.ts";
import type { Secret } from "./scrubber.ts";

/** A header or a query parameter, with what of it must not come back. */
export interface Part {
  place: "header" | "query";
  name: string;
  /** Absent for a header that is removed. */
  value?: string;
  secrets: Secret[];
}

/** A value may be a whole header, such as "Bearer TOKEN", of which an origin repeats only the token. */
export function secretsOf(value: string, inBodies: Secret["inBodies"], placeholder = PLACEHOLDER): Secret[] {
  const token = /^[\w.-]+ +(\S{8,})$/.exec(value)?.[1];
  return (token ? [value, token] : [value]).map((any) => ({ value: any, placeholder, inBodies }));
}

export function secretsFor(
  template: string,
  { fields }: CredentialValues,
  inBodies: Secret["inBodies"],
  placeholder?: string,
): Secret[] {
  return fieldsOf(template)
    .filter((field) => Object.hasOwn(fields, field))
    .flatMap((field) => secretsOf(fields[field] ?? "", inBodies, placeholder));
}

function render({ query = {}, headers: usual = {}, basic, variants }: Auth, credential: CredentialValues): Part[] {
  const { fields, parameters } = credential;
  const values = { ...parameters, ...fields };
  const variant = variants?.find(({ prefix }) => Object.values(fields).some((value) => value.startsWith(prefix)));
  const headers = variant?.headers ?? usual;
  const part = (place: Part["place"], name: string, template: string): Part => ({
    place,
    name,
    value: fill(template, values),
    secrets: secretsFor(template, credential, place === "query" ? "placeholder" : "mask"),
  });
  const parts: Part[] = [
    ...Object.entries(query).map(([name, template]) => part("query", name, template)),
    ...Object.entries(headers).map(([name, template]) => part("header", name, template)),
  ];
  // Last, so that a header which the variant sets has been claimed.
  if (variant) for (const name of Object.keys(usual)) parts.push({ place: "header", name, secrets: [] });
  if (!basic) return parts;
  const pair = part("header", "Authorization", `${basic.username}:${basic.password}`);
  const token = Buffer.from(pair.value ?? "").toString("base64");
  const secrets = [...pair.secrets, ...secretsOf(token.replace(/=+$/, ""), "mask")];
  return [...parts, { ...pair, value: `Basic ${token}`, secrets }];
}

/** An organization's values are one object for as long as their configuration stands. */
const rendered = memoize((credential: CredentialValues): Part[] => render(credential.auth, credential));

export function partsOf(auth: Auth, credential: CredentialValues): Part[] {
  return auth === credential.auth ? rendered(credential) : render(auth, credential);
}
