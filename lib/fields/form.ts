import { type FieldReader, MAX_FIELD, type OnField } from "./field.ts";

/**
 * Decodes a name or value of a form or query, given one character a byte. Node's `unescape` would throw and catch an
 * error for each stray %, which costs ten times as much.
 */
export function formDecode(text: string): string {
  if (!/[%+\x80-\xff]/.test(text)) return text;
  const bytes = text.replace(/\+|%([0-9a-f]{2})/gi, (_, code = "20") => String.fromCharCode(Number.parseInt(code, 16)));
  return /[\x80-\xff]/.test(bytes) ? Buffer.from(bytes, "latin1").toString() : bytes;
}

/** Frameworks drop any amount of this in front of a name. */
const PADDING = /^(?:[\s+[\]]|%20|%5[bd])+/i;

/** IIS also reads %u0074. */
const decodeName = (name: string): string =>
  formDecode(name).replace(/%u([0-9a-f]{4})/gi, (_, code: string) => String.fromCharCode(Number.parseInt(code, 16)));

function report(text: string, open: boolean, place: "form" | "query", onField: OnField): void {
  const mark = text.indexOf("=");
  if (mark < 1) return;
  const value = (): string => formDecode(open ? text.slice(mark + 1).replace(/%.?$/, "") : text.slice(mark + 1));
  onField({ place, name: decodeName(text.slice(0, mark)), value, open });
}

/** Some origins also end a field at a semicolon. */
export function readQuery(query: string, onField: OnField): void {
  for (const field of query.split(/[&;]/)) report(field, false, "query", onField);
}

export function formReader(onField: OnField): FieldReader {
  /** The field that has not ended yet. Undefined once it is too long to hold anything new. */
  let last: string | undefined = "";
  return (piece) => {
    const fields = ((last ?? "") + piece).split(/[&;]/);
    if (last === undefined) fields.shift();
    last = fields.pop()?.replace(PADDING, "");
    for (const field of fields) report(field, false, "form", onField);
    if (last === undefined) return true;
    if (last.length <= MAX_FIELD) report(last, true, "form", onField);
    else {
      report(last.includes("=") ? last : `${last}=?`, false, "form", onField);
      last = undefined;
    }
    return true;
  };
}
