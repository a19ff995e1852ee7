// Whether a target's auth is well formed, and whether some values can be sent through it.
import type { Auth, SecretRef } from "../../../crds/common.ts";
import { canCarryCredential, isFieldValue } from "../../http/headers.ts";
import type { Fields } from "../model/credential-config.ts";
import type { FieldPath, Report } from "../model/problem.ts";
import { fieldsOf, fill, isMalformed, templatesOf } from "../model/template.ts";

const AWS_FIELDS = ["access_key_id", "secret_access_key"];
export const AWS_TOKEN = "session_token";

export function checkHeaderTemplate(name: string, template: string): string | undefined {
  if (!canCarryCredential(name)) return `${JSON.stringify(name)} cannot carry a credential; name another header`;
  return isFieldValue(template) ? undefined : "a header holds only printable ASCII, with no line break or outer space";
}

export function checkAuth(auth: Auth, report: Report): void {
  const invalid = (path: FieldPath, message: string): void =>
    report({ severity: "invalid", reason: "InvalidAuth", path: ["spec", "auth", ...path], message });
  for (const { path, template } of templatesOf(auth)) {
    const fault = path[0] === "headers" ? checkHeaderTemplate(path[1], template) : undefined;
    if (fault) invalid(path, fault);
    else if (isMalformed(template)) invalid(path, 'write a field as {name}, such as "Bearer {token}"');
    else if (path[1] === "") invalid(path, "a query parameter needs a name");
  }
  const authorizations = [auth.basic, auth.aws].filter(Boolean).map(() => "Authorization");
  const names = [...Object.keys(auth.headers ?? {}), ...authorizations];
  const twice = names.find((name, index) => names.findIndex((any) => any.toLowerCase() === name.toLowerCase()) < index);
  if (twice) invalid(["headers"], `${twice} is set twice (basic and aws set Authorization); keep one`);
}

/** Each place that takes fields, with what it needs. */
export function placesOf(auth: Auth): { path: string[]; template: string }[] {
  return [
    ...templatesOf(auth),
    ...(auth.aws ? AWS_FIELDS : []).map((name) => ({ path: ["aws"], template: `{${name}}` })),
  ];
}

/** Where and why some of the values could not be sent. Templates that they do not fill are left out. */
export function misfit(
  auth: Auth,
  fields: Fields,
  parameters: Fields,
  ref?: SecretRef,
): { path: string[]; message: string } | undefined {
  const values = { ...parameters, ...fields };
  const optional = auth.aws && fields[AWS_TOKEN] ? [{ path: ["aws"], template: `{${AWS_TOKEN}}` }] : [];
  for (const { path, template } of [...placesOf(auth), ...optional]) {
    const names = fieldsOf(template);
    if (!names.every((name) => Object.hasOwn(values, name))) continue;
    const filled = fill(template, values);
    const empty = path[0] === "basic" ? undefined : names.find((name) => fields[name] === "");
    if (empty) return { path, message: `the key "${empty}"${ref ? ` of Secret "${ref.name}"` : ""} is empty` };
    if ((path[0] === "headers" || path[0] === "aws") && !isFieldValue(filled)) {
      return { path, message: "the value has a line break, an outer space or a character outside ASCII" };
    }
    if (path[0] === "basic" && path[1] === "username" && filled.includes(":")) {
      return { path, message: "a Basic user name cannot hold a colon" };
    }
  }
  return undefined;
}
