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

export interface PlacedTemplate {
  /** Under `auth`. */
  path: (string | number)[];
  template: string;
}

const named = (templates: object = {}, ...path: PlacedTemplate["path"]): PlacedTemplate[] =>
  Object.entries(templates).map(([name, template]) => ({ path: [...path, name], template }));

/** Each template with its place. */
export function templatesOf(auth: Auth): PlacedTemplate[] {
  const { headers, query, basic, paths = [], body = [], subprotocol, variants = [] } = auth;
  return [
    ...named(headers, "headers"),
    ...named(query, "query"),
    ...named(basic, "basic"),
    ...paths.map((template, index) => ({ path: ["paths", index], template })),
    ...body.flatMap(({ value }, index) => named({ value }, "body", index)),
    ...(subprotocol === undefined ? [] : named({ subprotocol })),
    ...variants.flatMap((variant, index) => named(variant.headers, "variants", index, "headers")),
  ];
}
