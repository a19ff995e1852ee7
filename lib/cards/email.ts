import PostalMime, { addressParser, decodeWords, type Email } from "postal-mime";
import type { Entry } from "./draft.ts";
import { describeFile } from "./values.ts";

const ADDRESSES = ["To", "Cc", "Bcc", "Resent-To", "Resent-Cc", "Resent-Bcc", "From", "Reply-To"];
const ORDER = [...ADDRESSES, "Subject", "Text", "HTML", "Attachment"];
/** These say how to decode the message, and so are shown by their effect. */
const ENCODING =
  /^(mime-version: *1\.0|content-transfer-encoding: *[\w-]{1,16}|content-type: *[\w.+-]+\/[\w.+-]+(\s*;\s*(charset|boundary|format|delsp|type)=("[^"]{1,70}"|[^\s";]{1,70})){0,5};?)$/i;

/** The parser's time goes by lines and addresses. The largest body that the gate reads has fewer lines in base64. */
const MAX_LINES = 450_000;
const LIMITS = { maxHeadersSize: 64 * 1024, maxPartCount: 200 };

async function parse(raw: Buffer): Promise<Email> {
  for (let lines = 0, at = 0; at >= 0; at = raw.indexOf(0x0a, at + 1))
    if (++lines > MAX_LINES) throw new Error("The message has too many lines.");
  return PostalMime.parse(raw, { ...LIMITS, forceRfc822Attachments: true });
}

/** Every recipient has a field, with the address first: a display name can neither hide one nor pass for one. */
function recipients(header: string): string[] {
  const found = addressParser(header, { flatten: true }).map(({ address = "", name }) =>
    name ? `${address} (${name})`.trim() : address,
  );
  const addressesIn = (text: string): string[] => text.split(/[\s<>(),;:"]/).filter((word) => word.includes("@"));
  const shown = new Set(addressesIn(found.join()));
  // Another parser may find an address where this one saw a comment, or a quote that is never closed.
  return addressesIn(header).every((address) => shown.has(address)) ? found : [...found, header];
}

/** Whether mail servers differ on what the head says: some end a line at a bare CR, or take the last of two types. */
function isAmbiguous(source: string, { headers }: Email): boolean {
  const repeats = (name: string): boolean => headers.filter(({ key }) => key === name).length > 1;
  const [head = ""] = source.split(/\n\r?\n/, 1);
  return /\r(?!\n|$)/.test(head) || repeats("content-type") || repeats("content-transfer-encoding");
}

/** What the parser drops of a multipart message: the text around the parts, and their headers other than Content-*. */
function strayText(source: string): string {
  const delimiters = new Set<string>();
  const stray: string[] = [];
  let head: string[] | undefined = [];
  let outside = false;
  for (const line of source.split(/\r?\n/)) {
    const mark = line.trimEnd();
    if (delimiters.has(mark)) head = [];
    else if (mark.endsWith("--") && delimiters.has(mark.slice(0, -2))) [head, outside] = [undefined, true];
    else if (head && line) head.push(line);
    else if (head) {
      const fields: string[] = head.join("\n").split(/\n(?![ \t])/);
      if (delimiters.size > 0) stray.push(fields.filter((field) => !/^content-/i.test(field)).join("\n"));
      const type = fields.find((field) => /^content-type\s*:\s*multipart\//i.test(field));
      const [, quoted, bare] = /;\s*boundary=(?:"([^"]+)"|([^\s;]+))/i.exec(type ?? "") ?? [];
      if (quoted ?? bare) delimiters.add(`--${quoted ?? bare}`);
      [head, outside] = [undefined, type !== undefined];
    } else if (outside && mark) stray.push(line);
  }
  return stray.filter(Boolean).join("\n");
}

function entriesOf(source: string, { headers, text, html, attachments }: Email): Entry[] {
  const entries = headers.flatMap(({ key, originalKey, value }): Entry[] => {
    const label = ADDRESSES.find((name) => name.toLowerCase() === key);
    if (label) return recipients(value).map((recipient) => ({ label, value: recipient }));
    if (key === "subject") return [{ label: "Subject", value: decodeWords(value) }];
    return ENCODING.test(`${key}: ${value}`) ? [] : [{ key: originalKey, value: decodeWords(value) }];
  });
  if (text?.trim()) entries.push({ label: "Text", value: text.trim() });
  // Most recipients see this part, and it need not say what the text does.
  if (html?.trim()) entries.push({ label: "HTML", value: html.trim() });
  for (const { filename, mimeType, content } of attachments)
    entries.push({ label: "Attachment", value: describeFile(filename, mimeType, (content as ArrayBuffer).byteLength) });
  const stray = /multipart\//i.test(source) ? strayText(source) : "";
  if (stray) entries.push({ key: "outside its parts", value: stray });
  return entries.map((entry) => ({ ...entry, rank: entry.label ? ORDER.indexOf(entry.label) / ORDER.length : 0 }));
}

/** A message's fields, ranked from 0 to below 1. Undefined if it cannot be read as a message. */
export async function emailEntries(raw: Buffer): Promise<Entry[] | undefined> {
  const email = await parse(raw).catch(() => undefined);
  const known = email?.headers.some(({ key }) => ORDER.some((label) => label.toLowerCase() === key));
  if (!email || !known) return undefined;
  const source = raw.toString();
  return isAmbiguous(source, email) ? undefined : entriesOf(source, email);
}

/** Buffer skips what is not base64 and stops at padding, where an origin's decoder might not. */
export function encodedEmailEntries(text: string): Promise<Entry[] | undefined> | undefined {
  return /[^\w+/=\r\n-]|=[\r\n]*[^=\r\n]/.test(text) ? undefined : emailEntries(Buffer.from(text, "base64"));
}

/** A message as a request's whole body, alone or in multipart/related beside its metadata. */
export async function uploadedEmailEntries(body: Buffer, type: string): Promise<Entry[] | undefined> {
  if (/^message\//i.test(type)) return emailEntries(body);
  if (!/^multipart\/related\b/i.test(type)) return undefined;
  const upload = await parse(Buffer.concat([Buffer.from(`Content-Type: ${type}\r\n\r\n`), body])).catch(() => {});
  if (!upload || upload.text || upload.html) return undefined;
  const parts = upload.attachments.map(async ({ mimeType, content }) => {
    const bytes = Buffer.from(content as ArrayBuffer);
    return (mimeType.startsWith("message/") && (await emailEntries(bytes))) || [{ key: mimeType, value: `${bytes}` }];
  });
  return parts.length > 0 ? (await Promise.all(parts)).flat() : undefined;
}
