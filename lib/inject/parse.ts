// Inject entries as the API takes and shows them. No message quotes a field's text, which may be a misplaced secret.
import { canonicalPattern } from "../destination/host.ts";
import { formatEndpoint } from "../endpoint.ts";
import { canCarryCredential, isFieldValue } from "../http/headers.ts";
import type { EntryHost, InjectEntry } from "./entry.ts";

/**
 * @limit configuration :: A sandbox's inject entries :: {MAX_ENTRIES}, each with {MAX_HOSTS} hosts, a value of
 * {MAX_VALUE_BYTES} and a placeholder of {MAX_TEXT_BYTES} :: 400
 */
const MAX_ENTRIES = 64;
const MAX_HOSTS = 8;
const MAX_VALUE_BYTES = 8 * 1024;
const MAX_TEXT_BYTES = 256;

const NAME = /^\w[\w.-]{0,127}$/;
const FIELDS = ["value", "hosts", "header", "query", "placeholder", "body"];
const HEADER_TEXT = "printable ASCII, with no line break and no space at either end";

/** The caller's fault. Nothing has been changed. */
export class InvalidEntry extends Error {}

/** Entries by name. Null deletes one. */
export type EntryChanges = Map<string, InjectEntry | null>;

export type ShownEntry = Omit<InjectEntry, "name" | "value" | "hosts"> & { hosts: string[] };

export function invalid(name: string, fault: string): InvalidEntry {
  return new InvalidEntry(`Entry ${name}: ${fault}.`);
}

export function checkCount(count: number): void {
  if (count > MAX_ENTRIES)
    throw new InvalidEntry(`A sandbox may have ${MAX_ENTRIES} entries, and this would give it ${count}.`);
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

const quoted = (key: string): string => JSON.stringify(key.slice(0, 32));

export function parseChanges(body: unknown): EntryChanges {
  if (!isObject(body)) throw new InvalidEntry('The body must be an object of entries by name: {"NAME": {…}}.');
  checkCount(Object.values(body).filter((fields) => fields !== null).length);
  return new Map(Object.entries(body).map(([name, fields]) => [name, parseEntry(name, fields)]));
}

function parseEntry(name: string, fields: unknown): InjectEntry | null {
  if (!NAME.test(name))
    throw invalid(quoted(name), "a name has up to 128 letters, digits and ._-, and starts with neither . nor -");
  if (fields === null) return null;
  if (!isObject(fields)) throw invalid(name, "it must be an object, or null to delete it");
  const unknown = Object.keys(fields).find((field) => !FIELDS.includes(field));
  if (unknown !== undefined) throw invalid(name, `${quoted(unknown)} is not one of the fields ${FIELDS.join(", ")}`);

  const text = (field: string, maxBytes = MAX_TEXT_BYTES): string | undefined => {
    const written = fields[field] ?? undefined;
    if (written === undefined) return undefined;
    if (typeof written !== "string" || written === "" || Buffer.byteLength(written) > maxBytes)
      throw invalid(name, `${field} must be a string of 1 to ${maxBytes} bytes`);
    if (/\p{Cs}/u.test(written)) throw invalid(name, `${field} holds half of a surrogate pair`);
    return written;
  };
  const value = text("value", MAX_VALUE_BYTES);
  if (value === undefined) throw invalid(name, "value is required, also when only another field changes");
  const body = fields.body ?? false;
  if (typeof body !== "boolean") throw invalid(name, "body must be true or false");
  const entry: InjectEntry = {
    name,
    value,
    hosts: parseHosts(name, fields.hosts),
    header: text("header"),
    query: text("query"),
    placeholder: text("placeholder"),
    body: body || undefined,
  };
  const fault = faultIn(entry);
  if (fault) throw invalid(name, fault);
  return entry;
}

function faultIn({ value, header, query, placeholder, body }: InjectEntry): string | undefined {
  if (!header === !query) return "set exactly one of header and query";
  if (header && !canCarryCredential(header))
    return "header must be the name of a header, and not of one that routes or frames the request";
  if (header && !isFieldValue(value)) return `value goes in a header, so it must be ${HEADER_TEXT}`;
  if (!placeholder) return query || body ? `${query ? "query" : "body"} needs a placeholder` : undefined;
  // Also a query entry's placeholder gets into headers: it replaces the value where a response echoes it.
  if (!isFieldValue(placeholder)) return `placeholder must be ${HEADER_TEXT}`;
  return placeholder.includes(value) ? "placeholder must not hold the value, since the sandbox sees it" : undefined;
}

function parseHosts(name: string, hosts: unknown): EntryHost[] {
  if (!Array.isArray(hosts) || hosts.length === 0 || hosts.length > MAX_HOSTS)
    throw invalid(name, `hosts must be a list of 1 to ${MAX_HOSTS} hosts`);
  return hosts.map((written, index) => {
    const host = typeof written === "string" ? parseHost(written) : undefined;
    if (host) return host;
    throw invalid(name, `hosts[${index}] must be a host or *.suffix, with an optional :port and no scheme or path`);
  });
}

function parseHost(text: string): EntryHost | undefined {
  const [, pattern = "", digits] = /^(\[[^\]]{2,45}\]|[^:]{1,256})(?::(\d{1,5}))?$/.exec(text) ?? [];
  const host = canonicalPattern(pattern);
  const port = digits === undefined ? undefined : Number(digits);
  return host === undefined || host === "*" || port === 0 || (port ?? 0) > 65535 ? undefined : { host, port };
}

function formatHost({ host, port }: EntryHost): string {
  if (port !== undefined) return formatEndpoint({ host, port });
  return host.includes(":") ? `[${host}]` : host;
}

/** Everything but the values. */
export function showEntries(entries: InjectEntry[]): Record<string, ShownEntry> {
  return Object.fromEntries(
    entries.map(({ name, hosts, header, query, placeholder, body }) => [
      name,
      { hosts: hosts.map(formatHost), header, query, placeholder, body },
    ]),
  );
}
