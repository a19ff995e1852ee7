// Byte ranges (RFC 9110, section 14).

/** The bytes from `start` up to, but not including, `end`. */
export interface Span {
  start: number;
  end: number;
}

/** A span, which may be without end, or the last so many bytes. */
export type ByteRange = Span | { suffix: number };

/** The ranges in a Range header. Undefined for another unit, or if one is not valid. */
export function parseRanges(value: string): ByteRange[] | undefined {
  const ranges: ByteRange[] = [];
  for (const member of /^bytes=(.*)$/i.exec(value)?.[1]?.split(",") ?? [""]) {
    const [, first, last] = /^\s*(\d{0,15})-(\d*)\s*$/.exec(member) ?? [];
    if (!first && !last) return undefined;
    const bound = last ? Number(last) : Number.POSITIVE_INFINITY;
    if (bound < Number(first)) return undefined;
    ranges.push(first ? { start: Number(first), end: bound + 1 } : { suffix: bound });
  }
  return ranges;
}

export function formatRange(range: ByteRange): string {
  if ("suffix" in range) return Number.isSafeInteger(range.suffix) ? `bytes=-${range.suffix}` : "bytes=0-";
  return `bytes=${range.start}-${Number.isSafeInteger(range.end) ? range.end - 1 : ""}`;
}

/** `total` is infinite if the origin does not know it. */
export interface ContentRange extends Span {
  total: number;
}

export function parseContentRange(value: string): ContentRange | undefined {
  const [, first, last, total] = /^bytes[ =](\d{1,15})-(\d{1,15})\/(\d{1,15}|\*)$/i.exec(value) ?? [];
  const range = {
    start: Number(first),
    end: Number(last) + 1,
    total: total === "*" ? Number.POSITIVE_INFINITY : Number(total),
  };
  return range.start < range.end && range.end <= range.total ? range : undefined;
}

export const formatContentRange = ({ start, end, total }: ContentRange): string =>
  `bytes ${start}-${end - 1}/${Number.isFinite(total) ? total : "*"}`;

/** What a range selects of so many bytes, which may be nothing. */
export function select(range: ByteRange, total: number): Span {
  if ("suffix" in range) return { start: Math.max(total - range.suffix, 0), end: total };
  return { start: range.start, end: Math.min(range.end, total) };
}
