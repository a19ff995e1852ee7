// Encoders wrap long lines, so a break can fall anywhere in an echo.

/** They wrap at 60, 64 or 76 characters. */
export const MIN_LINE = 48;
export const MAX_BREAK_BYTES = 32;

export const LF = 0x0a;
export const SPACE = 0x20;
const CR = 0x0d;

export interface Wrap {
  breaks: Buffer[];
  /** The first byte of each. */
  starts: Set<number | undefined>;
  /** How many spaces may follow one. */
  indent: number;
  /** The byte that says that a line goes on. Without one, any long line may. */
  mark?: number;
}

function wrap(texts: string[], indent: number, mark?: string): Wrap {
  const breaks = texts.map((text) => Buffer.from(text));
  return { breaks, starts: new Set(breaks.map((bytes) => bytes[0])), indent, mark: mark?.charCodeAt(0) };
}

/** Of quoted-printable, as it is or in JSON. */
export const SOFT_BREAK = wrap(["=\r\n", "=\n", "=\\r\\n", "=\\n"], 0, "=");

/** Of base64 and hex, as it is or escaped for JSON, a URL or XML. */
export const LINE_BREAK = wrap(
  ["\r\n", "\n", "\\r\\n", "\\n", "\\\\r\\\\n", "\\\\n", "%0D%0A", "%0A", "&#13;\n", "&#xD;\n", "&#10;", "&#xA;"],
  16,
);

/** Whether the data at this place agrees with these bytes for as long as it lasts. */
const agrees = (bytes: Buffer, data: Buffer, at: number): boolean =>
  bytes.every((byte, index) => (data[at + index] ?? byte) === byte);

/** Whether a break is at this place, or begins there and is cut short by the end of the data. */
export function mayBreakAt(wrap: Wrap | undefined, data: Buffer, at: number): boolean {
  return wrap?.starts.has(data[at]) === true && wrap.breaks.some((bytes) => agrees(bytes, data, at));
}

/** The length of the break at this place, or 0. */
export function breakAt(wrap: Wrap | undefined, data: Buffer, at: number): number {
  if (!wrap?.starts.has(data[at])) return 0;
  const length = wrap.breaks.find((bytes) => at + bytes.length <= data.length && agrees(bytes, data, at))?.length ?? 0;
  let spaces = 0;
  while (length > 0 && spaces < wrap.indent && data[at + length + spaces] === SPACE) spaces++;
  return length + spaces;
}

/** How many bytes without white space end at this place, up to a line's worth. `before` is that count at the data's start. */
export function wordBefore(data: Buffer, at: number, before: number): number {
  let length = 0;
  while (length < MIN_LINE && (data[at - length - 1] ?? 0) > SPACE) length++;
  return Math.min(length === at ? length + before : length, MIN_LINE);
}

/** Whether this byte is a line feed that an encoder may have put in. If all counted, a stream of lines would lag by one. */
export function continuesLine(wrap: Wrap | undefined, data: Buffer, at: number, before: number): boolean {
  if (!wrap || data[at] !== LF) return false;
  const end = data[at - 1] === CR ? at - 1 : at;
  return wrap.mark === undefined ? wordBefore(data, end, before) === MIN_LINE : data[end - 1] === wrap.mark;
}
