import type { Auth } from "../../../crds/common.ts";

const FIELD = /\{([\w.-]+)\}/g;

export function fieldsOf(template: string): string[] {
  return template.split(FIELD).filter((_, index) => index % 2 === 1);
}

/** Fills a template in one pass, so that braces in a value stay as they are. */
export function fill(template: string, values: Record<string, string>): string {
  return template.split(FIELD).reduce((text, piece, index) => {
    if (index % 2 === 0) return text + piece;
    if (!Object.hasOwn(values, piece)) throw new Error(`the template's field ${piece} has no value`);
    return text + (values[piece] ?? "");
  });
}

/** Whether a template looks like another tool's syntax, which would be sent with stray characters. */
export function isMalformed(template: string): boolean {
  return /\$\{|\$\(|[{}]|(^|\s)\$[A-Z][A-Z_]+$/.test(template.replace(/(?<!\$)\{[\w.-]+\}/g, ""));
}

/** Each template with its place under `auth`. */
export function templatesOf({ headers = {}, query = {}, basic }: Auth): { path: [string, string]; template: string }[] {
  return Object.entries({ headers, query, basic: basic ?? {} }).flatMap(([place, templates]) =>
    Object.entries<string>(templates).map(([name, template]) => ({
      path: [place, name] as [string, string],
      template,
    })),
  );
}
