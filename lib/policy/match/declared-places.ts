// The places in `auth` that are filled only where a client has written a placeholder: a path, a body, a subprotocol.
import type { BodyPlace } from "../../../crds/common.ts";
import { PLACEHOLDER } from "../../../crds/names.ts";
import type { TargetConfig } from "../model/config.ts";
import type { Fields } from "../model/credential-config.ts";
import { globMatches } from "../model/glob.ts";
import { fieldsOf, fill } from "../model/template.ts";
import { segmentsOf } from "./path-readings.ts";
import { matchRoute, type Params, parseRoute } from "./route.ts";

export const placeholdersOf = ({ placeholder }: Pick<TargetConfig, "placeholder">): string[] =>
  placeholder ? [placeholder, PLACEHOLDER] : [PLACEHOLDER];

/** What a client writes where the template would go. */
export function standIn(template: string, parameters: Fields, placeholder: string): string {
  return fill(template, {
    ...Object.fromEntries(fieldsOf(template).map((name) => [name, placeholder])),
    ...parameters,
  });
}

export const isFor = ({ actions }: BodyPlace, { id }: { id: string }): boolean =>
  actions.some((glob) => globMatches(glob, id));

/** What a path has in place of each field, if it begins as the template does. */
export function valuesInPath(template: string, path: string, fold?: (text: string) => string): Params | undefined {
  const route = parseRoute(template);
  return typeof route === "string"
    ? undefined
    : matchRoute(route, segmentsOf(path).slice(0, route.segments.length), fold);
}

/** The path with the template's segments filled. A colon stays as it is, since Telegram's tokens have one. */
export function fillPath(template: string, path: string, values: Fields): string {
  const encoded = Object.entries(values).map(([name, value]) => [
    name,
    encodeURIComponent(value).replaceAll("%3A", ":"),
  ]);
  const own = segmentsOf(template);
  const filled = (sent: string, at: number): string =>
    own[at]?.includes("{") ? fill(own[at], Object.fromEntries(encoded)) : sent;
  return `/${segmentsOf(path).map(filled).join("/")}`;
}
