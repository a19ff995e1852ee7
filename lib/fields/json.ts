import { outermost, startOfJson } from "../json/outermost.ts";
import type { FieldReader, OnField } from "./field.ts";

/** A name in which every character is escaped, and the start of its value. */
const SPAN = 1024;
const TEXT = String.raw`(?:[^"\\]|\\.){0,400}`;
// It only looks ahead, so that a string which ends in a comma cannot swallow the name after it.
const MEMBER = new RegExp(`[{,](?= ?"(${TEXT})" ?: ?(?:"(${TEXT})(?:("|\\\\?$)|)|([^ ])))`, "gs");
/** Lenient parsers take comments, single quotes and bare names. It looks back from a name's end, which is rarer. */
const LOOSE_MEMBER = /[:=/#](?<=(?<![\w$\\.-])([\w$\\.-]{1,400})["']? ?.)/g;
/** Some parsers detect UTF-16 and UTF-32 by themselves. */
const WIDE = /^(?:\xff\xfe|\0{0,2}\xfe\xff|\0{1,3}[{\s]|[{\s]\0)/;
const BYTE_ORDER_MARK = "\xef\xbb\xbf";

function decode(text: string): string {
  if (!/[\\\x80-\xff]/.test(text)) return text;
  return Buffer.from(text, "latin1")
    .toString()
    .replace(/\\(?:u([0-9a-f]{4})|x([0-9a-f]{2})|u[0-9a-f]{0,3}$|(.))/gi, (_, unit, byte, plain = "") =>
      (unit ?? byte) ? String.fromCharCode(Number.parseInt(unit ?? byte, 16)) : plain,
    );
}

/** Reports the members at the top. A body that is not `declared` as JSON is read for as long as it looks like it. */
export function jsonReader(onField: OnField, declared: boolean): FieldReader {
  const place = startOfJson();
  let start = "";
  let tail = "";
  /** The first character that is not white space. */
  let first: string | undefined;
  return (sent) => {
    const before = start.length;
    if (before < 4) start += sent.slice(0, 4);
    if (declared && WIDE.test(start)) return false;
    const marked = BYTE_ORDER_MARK.startsWith(start.slice(0, BYTE_ORDER_MARK.length));
    const piece = marked ? sent.slice(Math.max(BYTE_ORDER_MARK.length - before, 0)) : sent;
    first ??= /\S/.exec(piece)?.[0];
    const lenient = declared || (first ?? "{") === "{";
    if (place.foreign && !lenient) return true;
    const text = (tail + outermost(piece, place)).replace(/\s{2,}|[^\S ]/g, " ");
    tail = text.slice(-SPAN);
    MEMBER.lastIndex = 0;
    // `matchAll` would copy the pattern for each piece.
    for (let found = MEMBER.exec(text); found; found = MEMBER.exec(text)) {
      const [, name = "", string, end, other = ""] = found;
      // null, true and false hold nothing.
      const value = (): string | undefined =>
        string === undefined ? (/[ntf]/.test(other) ? "" : undefined) : end === undefined ? undefined : decode(string);
      onField({ place: "json", name: decode(name), value, open: string !== undefined && end !== '"' });
    }
    if (!place.foreign || !lenient) return true;
    for (const [, name = ""] of text.matchAll(LOOSE_MEMBER))
      onField({ place: "json", name: decode(name), value: () => undefined, open: false });
    return true;
  };
}
