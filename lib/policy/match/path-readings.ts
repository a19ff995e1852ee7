// Origins, and the proxies before them, disagree about what a path means. The gate judges every meaning.

/**
 * A path with more meanings than this is refused. Honest paths have a handful.
 * @limit requests :: Readings of a path :: {MAX_READINGS}, of {MAX_READ_BYTES} in all :: 400 `ambiguous_path`
 */
const MAX_READINGS = 64;
/** Each reading is searched for every route, so a long path may have fewer. */
const MAX_READ_BYTES = 64 * 1024;

const ESCAPE = /%([0-9A-Fa-f]{2})/g;
const byteOf = (hex: string): string => String.fromCharCode(Number.parseInt(hex, 16));

/** Decodes what cannot be sent any other way, so that a route can be written with spaces and accents. */
function spellPath(path: string): string {
  return path.replace(ESCAPE, (_, hex: string) =>
    /^(20|[89a-f].)$/i.test(hex) ? byteOf(hex) : `%${hex.toUpperCase()}`,
  );
}

/** A path from a manifest, in the form of a reading: one character a byte. */
export function spellWritten(path: string): string {
  return spellPath(Buffer.from(path).toString("latin1"));
}

export function decodeBytes(path: string): string {
  return path.replace(ESCAPE, (_, hex: string) => byteOf(hex));
}

/** What stands between a path's slashes. Every request needs it, and `split` takes several times as long. */
export function segmentsOf(path: string): string[] {
  const segments: string[] = [];
  for (let start = path.indexOf("/") + 1; start > 0; ) {
    const end = path.indexOf("/", start);
    segments.push(end < 0 ? path.slice(start) : path.slice(start, end));
    start = end + 1;
  }
  return segments;
}

function removeDotSegments(path: string): string {
  const segments = segmentsOf(path);
  const kept: string[] = [];
  for (const segment of segments) {
    if (segment === "..") kept.pop();
    else if (segment !== ".") kept.push(segment);
  }
  if (/\/\.\.?$/.test(path)) kept.push("");
  return `/${kept.join("/")}`;
}

const STEPS: ((path: string) => string)[] = [
  (path) => spellPath(decodeBytes(path)),
  // Most routers split at the real slashes first, and decode each segment.
  (path) => path.replace(ESCAPE, (whole, hex: string) => (/[/\\;?#%\0]/.test(byteOf(hex)) ? whole : byteOf(hex))),
  (path) => path.replaceAll("\\", "/"),
  (path) => path.replace(/;[^/]*/g, ""),
  (path) => path.replace(/\/{2,}/g, "/"),
  (path) => path.replace(/[?#\0].*/s, ""),
  // What a WHATWG URL parser does with a decoded path, and with one that starts with two slashes.
  (path) => path.replace(/[\t\n\r]/g, ""),
  (path) => path.replace(/(?<![\0- ])[\0- ]+\/*$/, ""),
  (path) => path.replace(/^\/{2,}[^/]+\/?/, "/"),
  removeDotSegments,
];

/** Every path that any order of those steps can reach, those given first. Undefined if there are too many. */
export function pathReadings(paths: string[]): string[] | undefined {
  if (paths.length === 1 && !/[%\\;#]|\/[/.]/.test(paths[0] ?? "")) return paths;
  const readings = new Set(paths.map(spellPath));
  let bytes = 0;
  for (const reading of readings) {
    bytes += reading.length;
    if (bytes > MAX_READ_BYTES) return undefined;
    for (const step of STEPS) readings.add(step(reading));
    if (readings.size > MAX_READINGS) return undefined;
  }
  return [...readings];
}
