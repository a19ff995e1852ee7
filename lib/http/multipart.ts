/** @limit requests :: Parts of a multipart body :: {MAX_PARTS} :: The gate cannot read it */
const MAX_PARTS = 256;
const BOUNDARY = /^multipart\/form-data;\s*(?:charset=utf-8;\s*)?boundary=("?)([\w'()+./:=?-]{1,70})\1$/i;
const DISPOSITION = /^content-disposition: form-data; name="([\w.[\]-]+)"(?:; filename="[^"\\\r\n]*")?$/i;
const HARMLESS = /^content-(type: [\w.+/-]+(; ?charset=utf-8)?|length: \d+|transfer-encoding: (binary|8bit))$/i;

/** `head` ends with its empty line, and `start` is the content's place in the body. */
type Part = [name: string, content: Buffer, place: { head: string; start: number }];

/** A form's parts by name. Multipart parsers differ widely, so only the plain form that clients send is read. */
export function multipartFields(type: string, body: Buffer): Part[] | undefined {
  const boundary = BOUNDARY.exec(type)?.[2];
  if (boundary === undefined) return undefined;
  const [preamble, ...parts] = body.toString("latin1").split(`--${boundary}`, MAX_PARTS + 3);
  if (preamble !== "" || parts.length > MAX_PARTS + 1 || !/^--(\r\n)?$/.test(parts.pop() ?? "")) return undefined;
  const fields: Part[] = [];
  let at = 0;
  for (const part of parts) {
    const gap = part.indexOf("\r\n\r\n");
    const [first, ...headers] = part.slice(0, Math.max(gap, 0)).split("\r\n", 8);
    const [disposition = "", ...others] = headers.filter((header) => !HARMLESS.test(header));
    const name = DISPOSITION.exec(disposition)?.[1];
    // If the head's empty line also served the delimiter, some parsers would read the next part as content.
    const closed = part.endsWith("\r\n") && part.length >= gap + 6;
    if (first !== "" || !name || others.length > 0 || headers.length > 4 || !closed) return undefined;
    const start = at + boundary.length + gap + 6;
    at += boundary.length + 2 + part.length;
    fields.push([name, body.subarray(start, at - 2), { head: part.slice(0, gap + 4), start }]);
  }
  return fields;
}
