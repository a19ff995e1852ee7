// A target's templates, filled.
import type { Auth } from "../../crds/common.ts";
import { PLACEHOLDER } from "../../crds/names.ts";
import { fieldsOf, fill } from "../../lib/policy/model/template.ts";
import type { CredentialValues } from "./resolve.ts";
import type { Secret } from "./scrubber.ts";

/** A header or a query parameter, with what of it must not come back. */
export interface Part {
  place: "header" | "query";
  name: string;
  value: string;
  secrets: Secret[];
}

/** A value may be a whole header, such as "Bearer TOKEN", of which an origin repeats only the token. */
export function secretsOf(value: string, inBodies: Secret["inBodies"], placeholder = PLACEHOLDER): Secret[] {
  const token = /^[\w.-]+ +(\S{8,})$/.exec(value)?.[1];
  return (token ? [value, token] : [value]).map((any) => ({ value: any, placeholder, inBodies }));
}

function render({ query = {}, headers = {}, basic }: Auth, { fields, parameters }: CredentialValues): Part[] {
  const values = { ...parameters, ...fields };
  const part = (place: Part["place"], name: string, template: string): Part => ({
    place,
    name,
    value: fill(template, values),
    secrets: fieldsOf(template)
      .filter((field) => Object.hasOwn(fields, field))
      .flatMap((field) => secretsOf(fields[field] ?? "", place === "query" ? "placeholder" : "mask")),
  });
  const parts = [
    ...Object.entries(query).map(([name, template]) => part("query", name, template)),
    ...Object.entries(headers).map(([name, template]) => part("header", name, template)),
  ];
  if (!basic) return parts;
  const pair = part("header", "Authorization", `${basic.username}:${basic.password}`);
  const token = Buffer.from(pair.value).toString("base64");
  const secrets = [...pair.secrets, ...secretsOf(token.replace(/=+$/, ""), "mask")];
  return [...parts, { ...pair, value: `Basic ${token}`, secrets }];
}

/** An organization's values are one object for as long as their configuration stands. */
const rendered = new WeakMap<CredentialValues, Part[]>();

export function partsOf(auth: Auth, credential: CredentialValues): Part[] {
  if (auth !== credential.auth) return render(auth, credential);
  const parts = rendered.get(credential) ?? render(auth, credential);
  rendered.set(credential, parts);
  return parts;
}
