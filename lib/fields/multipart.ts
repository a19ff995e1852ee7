import { type FieldReader, MAX_FIELD, type OnField } from "./field.ts";
import { formDecode, readQuery } from "./form.ts";

/** Parsers differ in which of several boundaries they take, and PHP takes any parameter with that word in it. */
const BOUNDARY =
  /^(?:(?!boundary)[^\\,])*;\s*boundary=(?:"([^"\\;,]{1,200})"|([^\s"\\;,]{1,200}))\s*(?:;(?!.*boundary).*)?$/i;
// Rack names a part by its Content-ID if it has no name.
const NAME = /(?<![a-z])(?:name(\*?\d*)\*?\s*=|content-id\s*:)(?=\s*(?:"((?:[^"\\]|\\.)*)|([^;\r\n]*)))/gis;
// A part is read again with each piece, so what it can hold is bounded.
const MAX_NAMES = 8;
const MAX_NAME = 512;
/**
 * @limit requests :: Parameters and headers of a request in a batch :: {MAX_REQUEST_FIELDS} :: 400 `unreadable_body`
 */
const MAX_REQUEST_FIELDS = 256;
const PLAIN_ENCODING = /^\s*(?:binary|[78]bit)\s*$/i;

/** "more" asks for the same part again, with more of it. */
type Outcome = "done" | "more" | "unclear";

/** Undefined for a name that is cut in pieces (RFC 2231) or is an encoded word (RFC 2047). */
function namesIn(head: string): string[] | undefined {
  const names: string[] = [];
  for (const [, section = "", quoted, bare = ""] of head.matchAll(NAME)) {
    const name = quoted ?? bare;
    if (/\d/.test(section) || name.includes("=?") || name.length > MAX_NAME || names.length > MAX_NAMES)
      return undefined;
    names.push(formDecode(section ? name.replace(/^[^']*'[^']*'/, "") : name));
    if (quoted === undefined) names.push(bare.trim().replace(/[\s,].*/s, ""));
  }
  return names;
}

/** Reports the query and the headers of a request in a batch. */
function readRequest(content: string, open: boolean, onField: OnField): Outcome {
  const [head = "", body] = content.trimStart().split(/\n\r?\n/, 2);
  if (head.split(/[\r\n&;]+/, MAX_REQUEST_FIELDS).length === MAX_REQUEST_FIELDS) return "unclear";
  const [first = "", ...lines] = head.replace(/\r?\n[ \t]/g, " ").split(/\r\n|[\r\n]/);
  const ended = !open || body !== undefined;
  const query = /\?(\S*)/.exec(first)?.[1] ?? "";
  readQuery(query, (field) => onField({ ...field, open: !ended && lines.length === 0 }));
  for (const [index, line] of lines.entries()) {
    const [name = "", value = ""] = line.split(/:(.*)/s);
    onField({
      place: "header",
      name: name.trim(),
      value: () => value.trim(),
      open: !ended && index === lines.length - 1,
    });
  }
  return ended ? "done" : "more";
}

/** Leaves out the line break before a delimiter, and as much of the delimiter as has come. */
function beforeDelimiter(text: string, delimiter: string): string {
  const line = text.lastIndexOf("\n");
  return (line >= 0 && delimiter.startsWith(text.slice(line + 1)) ? text.slice(0, line) : text).replace(/\r$/, "");
}

interface Multipart {
  delimiter: string;
  batch: boolean;
  onField: OnField;
}

/** `text` begins after a delimiter. */
function readPart(text: string, open: boolean, { delimiter, batch, onField }: Multipart): Outcome {
  const firstLine = text.indexOf("\n");
  // Where lines end in CRLF, a strict parser reads on past a bare LF.
  const gap = text[firstLine - 1] === "\r" ? /\r\n\r\n/g : /\n\r?\n/g;
  gap.lastIndex = firstLine + 1;
  const end = gap.exec(text);
  if (!end) return open ? "more" : "unclear";
  const head = text.slice(0, end.index);
  const content = beforeDelimiter(text.slice(gap.lastIndex, gap.lastIndex + MAX_FIELD), delimiter);
  const names = head.length > MAX_FIELD ? undefined : namesIn(head);
  if (!names) return "unclear";
  const short = text.length < gap.lastIndex + MAX_FIELD;
  for (const name of names) onField({ place: "form", name, value: () => content, open: open && short });
  if (!batch && !/application\/http/i.test(head)) return open && short ? "more" : "done";

  const encodings = [...head.matchAll(/content-transfer-encoding\s*:(.*)/gi)];
  if (!encodings.every(([, encoding = ""]) => PLAIN_ENCODING.test(encoding))) return "unclear";
  const outcome = readRequest(content, open || !short, onField);
  return outcome === "more" && !short ? "unclear" : outcome;
}

/** With `batch`, every part is a request, whatever its type says. */
export function multipartReader(onField: OnField, type: string, batch: boolean): FieldReader {
  const [, quoted, bare] = BOUNDARY.exec(type) ?? [];
  const boundary = (quoted ?? bare)?.trim();
  if (!boundary) return () => false;
  const delimiter = `--${boundary}`;
  let kept = "";
  let reading = false;
  const multipart = { delimiter, batch, onField };
  return (piece) => {
    const parts = (kept + piece).split(delimiter);
    const last = parts.pop() ?? "";
    for (const part of parts) {
      if (reading && readPart(part, false, multipart) === "unclear") return false;
      reading = true;
    }
    const outcome = reading ? readPart(last, true, multipart) : "done";
    reading = outcome === "more";
    kept = reading ? last : last.slice(1 - delimiter.length);
    return outcome !== "unclear" && kept.length <= 3 * MAX_FIELD;
  };
}
