// Whether a target's auth is well formed, and whether some values can be sent through it.
import type { Auth, BodyPlace, SecretRef } from "../../../crds/common.ts";
import type { Action } from "../../../crds/external-app.ts";
import { canCarryCredential, isFieldValue } from "../../http/headers.ts";
import { parseRoute } from "../match/route.ts";
import type { Fields } from "../model/credential-config.ts";
import { globMatches } from "../model/glob.ts";
import { suggestion } from "../model/nearest.ts";
import type { FieldPath, Report } from "../model/problem.ts";
import { fieldsOf, fill, isMalformed, type PlacedTemplate, templatesOf } from "../model/template.ts";
import { UNSPECIFIED } from "../rules/weigh.ts";

const AWS_FIELDS = ["access_key_id", "secret_access_key"];
export const AWS_TOKEN = "session_token";

export function checkHeaderTemplate(name: string, template: string): string | undefined {
  if (!canCarryCredential(name)) return `${JSON.stringify(name)} cannot carry a credential; name another header`;
  return isFieldValue(template) ? undefined : "a header holds only printable ASCII, with no line break or outer space";
}

const isHeader = ([place]: FieldPath): boolean => place === "headers" || place === "variants";
const isSubprotocol = (text: string): boolean => /^[!-+\--~]+$/.test(text);

function checkTemplate({ path, template }: PlacedTemplate): string | undefined {
  if (isHeader(path)) return checkHeaderTemplate(String(path.at(-1)), template);
  const [place] = path;
  if (place === "query" || place === "basic") return undefined;
  const route = place === "paths" ? parseRoute(template) : undefined;
  if (typeof route === "string") return route;
  if (route && (route.rest || template.endsWith("/"))) return "write whole segments, such as /bot{token}";
  if (route && /[^!-~]/.test(template)) return "write a space or a character outside ASCII with %";
  if (place === "subprotocol" && !isSubprotocol(template)) return "a subprotocol is ASCII, with no space or comma";
  return fieldsOf(template).length > 0 ? undefined : "nothing here is filled; write a field, such as {token}";
}

export function checkBodyActions(places: BodyPlace[], actions: Pick<Action, "id">[], report: Report): void {
  const ids = [...actions.map(({ id }) => id), UNSPECIFIED];
  for (const [index, place] of places.entries()) {
    const unknown = place.actions.find((glob) => !ids.some((id) => globMatches(glob, id)));
    if (unknown === undefined) continue;
    const message = `the app has no action "${unknown}"${suggestion(unknown, ids)}`;
    report({ severity: "invalid", reason: "InvalidAuth", path: ["spec", "auth", "body", index, "actions"], message });
  }
}

export function checkAuth(auth: Auth, report: Report): void {
  const invalid = (path: FieldPath, message: string): void =>
    report({ severity: "invalid", reason: "InvalidAuth", path: ["spec", "auth", ...path], message });
  for (const { path, template } of templatesOf(auth)) {
    const fault = checkTemplate({ path, template });
    if (fault) invalid(path, fault);
    else if (isMalformed(template)) invalid(path, 'write a field as {name}, such as "Bearer {token}"');
    else if (path[1] === "") invalid(path, "a query parameter needs a name");
  }
  if (auth.aws && (auth.paths || auth.body)) invalid(["aws"], "aws goes with neither paths nor body; keep one");
  const authorizations = [auth.basic, auth.aws].filter(Boolean).map(() => "Authorization");
  const names = [...Object.keys(auth.headers ?? {}), ...authorizations];
  const twice = names.find((name, index) => names.findIndex((any) => any.toLowerCase() === name.toLowerCase()) < index);
  if (twice) invalid(["headers"], `${twice} is set twice (basic and aws set Authorization); keep one`);
}

/** Each place that takes fields, with what it needs. */
export function placesOf(auth: Auth): PlacedTemplate[] {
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
): { path: FieldPath; message: string } | undefined {
  const values = { ...parameters, ...fields };
  const optional = auth.aws && fields[AWS_TOKEN] ? [{ path: ["aws"], template: `{${AWS_TOKEN}}` }] : [];
  for (const { path, template } of [...placesOf(auth), ...optional]) {
    const names = fieldsOf(template);
    if (!names.every((name) => Object.hasOwn(values, name))) continue;
    const filled = fill(template, values);
    const empty = path[0] === "basic" ? undefined : names.find((name) => fields[name] === "");
    if (empty) return { path, message: `the key "${empty}"${ref ? ` of Secret "${ref.name}"` : ""} is empty` };
    if ((isHeader(path) || path[0] === "aws") && !isFieldValue(filled)) {
      return { path, message: "the value has a line break, an outer space or a character outside ASCII" };
    }
    if (path[0] === "subprotocol" && !isSubprotocol(filled)) {
      return { path, message: "the value has a space, a comma or a character outside ASCII" };
    }
    if (path[0] === "basic" && path[1] === "username" && filled.includes(":")) {
      return { path, message: "a Basic user name cannot hold a colon" };
    }
  }
  return undefined;
}
