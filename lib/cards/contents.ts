// What a card cuts, leaves out or only names, read from the whole request. The approver's own browser or terminal does
// this work, so that no limit need protect a server from it.
import type { Card, Field } from "./card.ts";
import { isPartial } from "./card.ts";
import { Draft, type Entry } from "./draft.ts";
import { emailEntries, ROOMY, uploadedParts } from "./email.ts";
import { keyOf } from "./fields.ts";
import { type CarriedFile, decode, describeFile, fromBase64, textOf } from "./files.ts";
import { bodyValues, formValues } from "./values.ts";

export interface Part {
  title: string;
  /** None is cut. */
  fields: (Field & { file?: CarriedFile })[];
}

export interface Contents {
  parts: Part[];
  notes: string[];
}

/** A message begins with a header, and one of its first names a person or a subject. */
const looksLikeEmail = (start: string): boolean =>
  /^[\w-]+:/.test(start) && /^(to|cc|bcc|from|subject|resent-\w+):/im.test(start);

function fieldOf({ label, key, value, file }: Entry): Part["fields"][number] {
  const text = file && textOf(file.bytes);
  const described = file && `${describeFile(file)}${text === undefined ? "" : `:\n${text}`}`;
  return { label, key: typeof key === "function" ? key() : key, value: described ?? value, file };
}

/** Its source comes last, and alone if the message cannot be decoded. */
async function emailPart(title: string, raw: Uint8Array): Promise<Part> {
  const entries = (await emailEntries(raw, ROOMY)) ?? [];
  const place = ({ label, rank = 0 }: Entry): number => (label ? rank : 1);
  const fields = entries.sort((one, other) => place(one) - place(other)).map(fieldOf);
  return { title, fields: [...fields, { label: "Source", value: decode(raw) }] };
}

/** Has no parts if the card shows everything. */
export async function contentsOf(
  { card, request }: { card: Card; request: { url: string; headers: [string, string][] } },
  body: Uint8Array,
): Promise<Contents> {
  const [, type = ""] = request.headers.find(([name]) => name.toLowerCase() === "content-type") ?? [];
  const draft = new Draft();
  const parts: Part[] = [];
  const entries: Entry[] = [];
  const upload = await uploadedParts(body, type, ROOMY);
  for (const file of upload ?? []) {
    if (/^message\//i.test(file.type)) parts.push(await emailPart("Email", file.bytes));
    else entries.push({ key: file.type, value: "", file });
  }
  const [, query] = /\?(.*)/s.exec(request.url) ?? [];
  const values = [
    ...(query ? formValues(draft, "query", query) : []),
    ...(upload || body.length === 0 ? [] : await bodyValues(draft, body, type)),
  ];
  for (const value of values) {
    const raw = fromBase64(value.text);
    if (raw && looksLikeEmail(decode(raw))) parts.push(await emailPart(`Email (${keyOf(value) ?? "body"})`, raw));
    else if (value.file || isPartial(card)) entries.push({ key: keyOf(value), value: value.text, file: value.file });
  }
  if (entries.length > 0) parts.push({ title: "Values and files, in full", fields: entries.map(fieldOf) });
  const { omitted } = draft.finish();
  return { parts, notes: omitted > 0 ? ["Not every value could be listed. The rest are in the body."] : [] };
}
