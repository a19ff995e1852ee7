/** @limit requests :: Parts of a multipart body :: {MAX_PARTS} :: The gate cannot read it */
const MAX_PARTS = 256;
const BOUNDARY = /^multipart\/form-data;\s*(?:charset=utf-8;\s*)?boundary=("?)([\w'()+./:=?-]{1,70})\1$/i;
const DISPOSITION = /^content-disposition: form-data; name="([\w.[\]-]+)"(?:; filename="[^"\\\r\n]*")?$/i;
const HARMLESS = /^content-(type: [\w.+/-]+(; ?charset=utf-8)?|length: \d+|transfer-encoding: (binary|8bit))$/i;

/** A form's parts by name. Multipart parsers differ widely, so only the plain form that clients send is read. */
export function multipartFields(type: string, body: Buffer): [name: string, content: Buffer][] | undefined {
  const boundary = BOUNDARY.exec(type)?.[2];
  if (boundary === undefined) return undefined;
  const [preamble, ...parts] = body.toString("latin1").split(`--${boundary}`, MAX_PARTS + 3);
  if (preamble !== "" || parts.length > MAX_PARTS + 1 || !/^--(\r\n)?$/.test(parts.pop() ?? "")) return undefined;
  const fields: [string, Buffer][] = [];
  for (const part of parts) {
    const gap = part.indexOf("\r\n\r\n");
    const [first, ...headers] = part.slice(0, Math.max(gap, 0)).split("\r\n", 8);
    const [disposition = "", ...others] = headers.filter((header) => !HARMLESS.test(header));
    const name = DISPOSITION.exec(disposition)?.[1];
    if (first !== "" || !name || others.length > 0 || headers.length > 4 || !part.endsWith("\r\n")) return undefined;
    fields.push([name, Buffer.from(part.slice(gap + 4, -2), "latin1")]);
  }
  return fields;
}
