// Fills a placeholder: an inject entry's, or a target's in a path or a subprotocol. Each function returns undefined where there is nothing to fill.
import type { Node } from "jsonc-parser";
import { formDecode } from "../../lib/fields/form.ts";
import { type Header, isNamed, valuesOf, withHeader } from "../../lib/http/headers.ts";
import { type RequestHead, splitTarget } from "../../lib/http/request.ts";
import type { InjectEntry } from "../../lib/inject/entry.ts";
import { parseJson } from "../../lib/json/parse.ts";
import { pathsOf } from "../../lib/policy/judge/attribute.ts";
import { fillPath, standIn, valuesInPath } from "../../lib/policy/match/declared-places.ts";
import { pathReadings } from "../../lib/policy/match/path-readings.ts";
import type { CredentialValues } from "../../lib/policy/model/credential-config.ts";
import { fill } from "../../lib/policy/model/template.ts";

export interface FilledHeaders {
  headers: Header[];
  /** Each Basic token that now holds the value, with the one that the client sent. */
  tokens: { filled: string; sent: string }[];
}

/** A header's scheme with its spaces, what follows it, and the two halves of that if it is Basic. */
export function readAuthorization(value: string): { scheme: string; rest: string; halves: string[] } {
  const [, scheme = "", rest = value] = /^([\w.-]+ +)(.+)$/s.exec(value) ?? [];
  const isBasic = /^basic /i.test(scheme) && /^[A-Za-z0-9+/]+={0,2}$/.test(rest);
  const decoded = isBasic ? Buffer.from(rest, "base64").toString() : "";
  const colon = decoded.indexOf(":");
  return { scheme, rest, halves: colon < 0 ? [] : [decoded.slice(0, colon), decoded.slice(colon + 1)] };
}

/** The placeholder may be the whole value, follow a scheme such as Bearer, or be either half of Basic. */
export function fillHeader(headers: Header[], entry: InjectEntry): FilledHeaders | undefined {
  const { header: name, placeholder, value } = entry;
  if (name === undefined) return undefined;
  if (placeholder === undefined) return { headers: withHeader(headers, name, value), tokens: [] };

  const tokens: FilledHeaders["tokens"] = [];
  const filled = headers.map((header): Header => {
    if (!isNamed(header, name.toLowerCase())) return header;
    const [sentName, sent] = header;
    if (sent === placeholder) return [sentName, value];
    const { scheme, rest, halves } = readAuthorization(sent);
    if (rest === placeholder) return [sentName, scheme + value];
    if (!halves.includes(placeholder)) return header;
    const token = Buffer.from(halves.map((half) => (half === placeholder ? value : half)).join(":")).toString("base64");
    tokens.push({ filled: token, sent: rest });
    return [sentName, scheme + token];
  });
  return filled.some((header, index) => header !== headers[index]) ? { headers: filled, tokens } : undefined;
}

/** Every other field keeps its bytes and its place. `valueFor` gets a field's value, decoded, and its name as written. */
function fillFields(text: string, valueFor: (sent: string, name: string) => string | undefined): string {
  return text.replace(/(?<=^|&)([^&=]*)=([^&]*)/g, (field, name: string, sent: string) => {
    const value = valueFor(formDecode(sent), name);
    return value === undefined ? field : `${name}=${encodeURIComponent(value)}`;
  });
}

export function fillQuery(target: string, { query: only, placeholder, value }: InjectEntry): string | undefined {
  const { path, query } = splitTarget(target);
  if (only === undefined || query === undefined) return undefined;
  let found = false;
  const filled = fillFields(query, (sent, name) => {
    if (sent !== placeholder || formDecode(name) !== only) return undefined;
    found = true;
    return value;
  });
  return found ? `${path}?${filled}` : undefined;
}

function fillStrings(body: Buffer, valueFor: (sent: string) => string | undefined): string {
  const { text = "", tree } = parseJson(body) ?? {};
  let filled = "";
  let done = 0;
  function visit({ type, value: sent, offset, length, children = [] }: Node): void {
    for (const child of type === "property" ? children.slice(1) : children) visit(child);
    const value = type === "string" ? valueFor(sent) : undefined;
    if (value === undefined) return;
    filled += text.slice(done, offset) + JSON.stringify(value);
    done = offset + length;
  }
  if (tree) visit(tree);
  return filled + text.slice(done);
}

/** A placeholder must be a whole JSON string or form value. Of two entries with the same one, the first fills it. */
export function fillBody(
  body: Buffer,
  format: "json" | "form",
  entries: InjectEntry[],
): { body: Buffer; used: Set<InjectEntry> } | undefined {
  const byPlaceholder = new Map(entries.map((entry) => [entry.placeholder, entry] as const).reverse());
  const used = new Set<InjectEntry>();
  function valueFor(sent: string): string | undefined {
    const entry = byPlaceholder.get(sent);
    if (entry) used.add(entry);
    return entry?.value;
  }
  const text = format === "form" ? fillFields(body.toString("latin1"), valueFor) : fillStrings(body, valueFor);
  return used.size > 0 ? { body: Buffer.from(text, format === "form" ? "latin1" : "utf8"), used } : undefined;
}

/** Under every reading, or the origin might take the secret for another part of the path. */
export function fillTarget(
  request: RequestHead,
  template: string,
  { fields, parameters }: CredentialValues,
  placeholders: string[],
): string | undefined {
  const fits = ([name, sent]: [string, string]): boolean =>
    Object.hasOwn(fields, name) ? placeholders.includes(sent) : sent === parameters[name];
  const begins = (reading: string): boolean => {
    const sent = valuesInPath(template, reading);
    return sent !== undefined && [...sent].every(fits);
  };
  const { path } = splitTarget(request.target);
  if (!begins(path) || !pathReadings(pathsOf(request))?.every(begins)) return undefined;
  return fillPath(template, path, { ...parameters, ...fields }) + request.target.slice(path.length);
}

export function fillSubprotocol(
  headers: Header[],
  template: string,
  { fields, parameters }: CredentialValues,
  placeholder: string,
): Header[] | undefined {
  const offered = valuesOf(headers, "sec-websocket-protocol").flatMap((value) =>
    value.split(",").map((any) => any.trim()),
  );
  const at = offered.indexOf(standIn(template, parameters, placeholder));
  if (at < 0) return undefined;
  return withHeader(
    headers,
    "Sec-WebSocket-Protocol",
    offered.with(at, fill(template, { ...parameters, ...fields })).join(", "),
  );
}
