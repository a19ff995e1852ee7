import PostalMime, { type Attachment, addressParser, decodeWords, type Email } from "postal-mime";
import type { Entry } from "./draft.ts";
import { type CarriedFile, decode, describeFile, fromBase64 } from "./files.ts";

const ADDRESSES = ["To", "Cc", "Bcc", "Resent-To", "Resent-Cc", "Resent-Bcc", "From", "Reply-To"];
const ORDER = [...ADDRESSES, "Subject", "Text", "HTML", "Attachment"];
/** These say how to decode the message, and so are shown by their effect. */
const ENCODING =
  /^(mime-version: *1\.0|content-transfer-encoding: *[\w-]{1,16}|content-type: *[\w.+-]+\/[\w.+-]+(\s*;\s*(charset|boundary|format|delsp|type)=("[^"]{1,70}"|[^\s";]{1,70})){0,5};?)$/i;

/**
 * The parser's time goes by lines and addresses. The largest body that the gate reads has fewer lines in base64.
 * @limit approvals :: An email on a card :: {TIGHT.maxHeadersSize bytes} of headers, {TIGHT.maxPartCount} parts,
 * {TIGHT.maxLines} lines :: It is not decoded
 */
const TIGHT = { maxLines: 450_000, maxHeadersSize: 64 * 1024, maxPartCount: 200 };
/** For an approver's own machine. */
export const ROOMY = { maxLines: 5_000_000, maxHeadersSize: 2 ** 21, maxPartCount: 5000 };
type Limits = typeof TIGHT;

async function parse(raw: Uint8Array, { maxLines, ...limits }: Limits): Promise<Email> {
  for (let lines = 0, at = 0; at >= 0; at = raw.indexOf(0x0a, at + 1))
    if (++lines > maxLines) throw new Error("The message has too many lines.");
  return PostalMime.parse(raw, { ...limits, forceRfc822Attachments: true });
}

function fileOf({ filename, mimeType, content }: Attachment): CarriedFile {
  return { name: filename, type: mimeType, bytes: new Uint8Array(content as ArrayBuffer) };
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
  for (const attachment of attachments) {
    const file = fileOf(attachment);
    entries.push({ label: "Attachment", value: describeFile(file), file });
  }
  const stray = /multipart\//i.test(source) ? strayText(source) : "";
  if (stray) entries.push({ key: "outside its parts", value: stray });
  return entries.map((entry) => ({ ...entry, rank: entry.label ? ORDER.indexOf(entry.label) / ORDER.length : 0 }));
}

/** A message's fields, ranked from 0 to below 1. Undefined if it cannot be read as a message. */
export async function emailEntries(raw: Uint8Array, limits = TIGHT): Promise<Entry[] | undefined> {
  const email = await parse(raw, limits).catch(() => undefined);
  const known = email?.headers.some(({ key }) => ORDER.some((label) => label.toLowerCase() === key));
  if (!email || !known) return undefined;
  const source = decode(raw);
  return isAmbiguous(source, email) ? undefined : entriesOf(source, email);
}

export function encodedEmailEntries(text: string): Promise<Entry[] | undefined> | undefined {
  const raw = fromBase64(text);
  return raw && emailEntries(raw);
}

/** A message as a request's whole body, or the parts of multipart/related, where one stands beside its metadata. */
export async function uploadedParts(
  body: Uint8Array,
  type: string,
  limits = TIGHT,
): Promise<CarriedFile[] | undefined> {
  if (/^message\//i.test(type)) return [{ name: null, type, bytes: body }];
  if (!/^multipart\/related\b/i.test(type)) return undefined;
  const whole = await new Blob([`Content-Type: ${type}\r\n\r\n`, new Uint8Array(body)]).arrayBuffer();
  const upload = await parse(new Uint8Array(whole), limits).catch(() => {});
  if (!upload || upload.text || upload.html || upload.attachments.length === 0) return undefined;
  return upload.attachments.map(fileOf);
}

export async function uploadedEmailEntries(body: Uint8Array, type: string): Promise<Entry[] | undefined> {
  if (/^message\//i.test(type)) return emailEntries(body);
  const parts = (await uploadedParts(body, type))?.map(
    async ({ type, bytes }) =>
      (type.startsWith("message/") && (await emailEntries(bytes))) || [{ key: type, value: decode(bytes) }],
  );
  return parts && (await Promise.all(parts)).flat();
}
