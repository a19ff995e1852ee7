/** Names keep their case, and the list its order and repeats. Each character of a value is one byte. */
export type Header = [name: string, value: string];

export const TOKEN = /^[!#$%&'*+.^_`|~0-9A-Za-z-]+$/;

/** Headers that describe one connection, and so end at the gate (RFC 9110, section 7.6.1). */
const HOP_BY_HOP = [
  "connection",
  "keep-alive",
  "proxy-connection",
  "proxy-authenticate",
  "proxy-authorization",
  "http2-settings",
  "te",
  "transfer-encoding",
  "upgrade",
];

/** From Node's flat form: name, value, name, value. */
export function pairs(flat: string[]): Header[] {
  const headers: Header[] = [];
  for (let index = 0; index < flat.length; index += 2) headers.push([flat[index] ?? "", flat[index + 1] ?? ""]);
  return headers;
}

export function isNamed(header: Header, lowerCase: string): boolean {
  const name = header[0];
  return (
    name.length === lowerCase.length &&
    (name.charCodeAt(0) | 32) === (lowerCase.charCodeAt(0) | 32) &&
    name.toLowerCase() === lowerCase
  );
}

/** Tells most names from every one that begins with X, in less time than a pattern takes to start. */
export const isExtension = (name: string): boolean => (name.charCodeAt(0) | 32) === 0x78;

// A request is asked for some forty headers, most of which it lacks, so these are loops that allocate little.
export function valuesOf(headers: Header[], lowerCase: string): string[] {
  let values: string[] | undefined;
  for (const header of headers) {
    if (!isNamed(header, lowerCase)) continue;
    if (values) values.push(header[1]);
    else values = [header[1]];
  }
  return values ?? [];
}

/** The members of a comma-separated header, in lower case. */
export function membersOf(headers: Header[], lowerCase: string): string[] {
  const values = valuesOf(headers, lowerCase);
  if (values.length === 0) return values;
  const text = (values.length === 1 ? (values[0] as string) : values.join()).toLowerCase();
  const members = text.includes(",") ? text.split(",").map((part) => part.trim()) : [text.trim()];
  return members.includes("") ? members.filter(Boolean) : members;
}

/** Gives the same list if it has no such header. */
export function without(headers: Header[], lowerCase: string): Header[] {
  for (const any of headers)
    if (isNamed(any, lowerCase)) return headers.filter((header) => !isNamed(header, lowerCase));
  return headers;
}

/** Sets a header once, in the place and spelling of its first occurrence if it has one. */
export function withHeader(headers: Header[], name: string, value: string): Header[] {
  const lowerCase = name.toLowerCase();
  const first = headers.find((header) => isNamed(header, lowerCase));
  if (!first) return [...headers, [name, value]];
  return headers
    .filter((header) => header === first || !isNamed(header, lowerCase))
    .map((header) => (header === first ? [first[0], value] : header));
}

const SHAPES = 1024;
/** Tells nearly all names apart by their length and first letter. */
const shapeOf = (name: string): number => (name.length * 32 + (name.charCodeAt(0) & 31)) % SHAPES;

/** Makes the test of whether a header has one of these names. */
export function namedOneOf(lowerCase: string[]): (header: Header) => boolean {
  const shapes = new Uint8Array(SHAPES);
  for (const name of lowerCase) shapes[shapeOf(name)] = 1;
  return ({ 0: name }) => shapes[shapeOf(name)] === 1 && lowerCase.includes(name.toLowerCase());
}

const isHopByHop = namedOneOf(HOP_BY_HOP);

/** What is left for the next hop. Connection cannot take away a message's Host or length. */
export function endToEnd(headers: Header[]): Header[] {
  if (!headers.some(isHopByHop)) return headers;
  const kept = headers.filter((header) => !isHopByHop(header));
  const members = membersOf(headers, "connection");
  if (members.every((name) => HOP_BY_HOP.includes(name))) return kept;
  const listed = new Set(members.filter((name) => name !== "host" && name !== "content-length"));
  return kept.filter(([name]) => !listed.has(name.toLowerCase()));
}

/** Whether text can be a header's value as it stands: printable ASCII, with no space at either end. */
export function isFieldValue(text: string): boolean {
  return /^([!-~]([\t -~]*[!-~])?)?$/.test(text);
}

export const SESSION_HEADER = "x-tidegate-session";

/** Whether a credential may go in this header. The others route or frame the request, or never leave the gate. */
export function canCarryCredential(name: string): boolean {
  const lowerCase = name.toLowerCase();
  const reserved = [
    "host",
    "content-length",
    "content-encoding",
    "accept-encoding",
    "expect",
    "trailer",
    SESSION_HEADER,
  ];
  return TOKEN.test(name) && !HOP_BY_HOP.includes(lowerCase) && !reserved.includes(lowerCase);
}

export const isEventStream = (headers: Header[]): boolean =>
  /^text\/event-stream\s*(;|$)/i.test(valuesOf(headers, "content-type")[0] ?? "");
