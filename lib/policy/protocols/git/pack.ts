// The commits at the start of a pack: gitformat-pack(5). git writes them before every tree and blob.
// Whatever is not read only proves less, so anything unexpected just ends the reading.
import { createHash } from "node:crypto";
import { inflateSync } from "node:zlib";
import { spend } from "../../../step-budget.ts";

/** Yields how many bytes it needs next, and is given fewer only at the body's end. A negative number gives some back. */
export type Parser<Result> = Generator<number, Result, Buffer>;

/** For the commits, as sent and as inflated. That is about 100,000 of them. */
const MAX_COMMIT_BYTES = 48 * 1024 * 1024;
const MAX_OBJECT_BYTES = 1024 * 1024;
/** A delta can copy a byte at a time, and one object is read without a pause. */
const MAX_DELTA_BYTES = 32 * 1024;
const MAX_PARENTS = 16;
/** What a commit costs in memory besides its text. */
const OVERHEAD_BYTES = 200;

const TYPES = { commit: 1, tag: 4, offsetDelta: 6, idDelta: 7 };

export interface Commit {
  parents: string[];
  subject: string;
}

function applyDelta(base: Buffer, delta: Buffer): Buffer | undefined {
  let at = 0;
  const size = (): number => {
    let value = 0;
    for (let shift = 0, byte = 0x80; byte & 0x80 && shift < 35; shift += 7) {
      byte = delta[at++] ?? 0;
      value += (byte & 0x7f) * 2 ** shift;
    }
    return value;
  };
  const [baseSize, length] = [size(), size()];
  if (baseSize !== base.length || length > MAX_OBJECT_BYTES || delta.length > MAX_DELTA_BYTES) return undefined;
  const result = Buffer.alloc(length);
  let written = 0;
  while (at < delta.length) {
    const code = delta[at++] ?? 0;
    const field = (first: number, count: number): number => {
      let value = 0;
      for (let bit = 0; bit < count; bit++) if (code & (1 << (first + bit))) value += (delta[at++] ?? 0) * 256 ** bit;
      return value;
    };
    const [source, from, count] = code & 0x80 ? [base, field(0, 4), field(4, 3) || 0x10000] : [delta, at, code];
    if (count === 0 || from + count > source.length || written + count > length) return undefined;
    written += source.copy(result, written, from, from + count);
    if (source === delta) at += count;
  }
  return written === length ? result : undefined;
}

/** Reads one object's head. Gives its type, its inflated size, where its base is, and how long the head was. */
function headOf(
  bytes: Buffer,
  idBytes: number,
): { type: number; size: number; base?: number | string; length: number } {
  let at = 0;
  let byte = bytes[at++] ?? 0;
  const type = (byte >> 4) & 7;
  let size = byte & 15;
  for (let shift = 4; byte & 0x80; shift += 7) {
    byte = bytes[at++] ?? 0;
    size += (byte & 0x7f) * 2 ** shift;
  }
  if (type === TYPES.idDelta)
    return { type, size, base: bytes.toString("hex", at, at + idBytes), length: at + idBytes };
  if (type !== TYPES.offsetDelta) return { type, size, length: at };
  let base = -1;
  do {
    byte = bytes[at++] ?? 0;
    base = (base + 1) * 128 + (byte & 0x7f);
  } while (byte & 0x80);
  return { type, size, base, length: at };
}

function inflate(bytes: Buffer, size: number): { text: Buffer; length: number } | undefined {
  try {
    const options = { info: true, maxOutputLength: size + 1, chunkSize: size + 64 };
    const { buffer, engine } = inflateSync(bytes, options) as unknown as {
      buffer: Buffer;
      engine: { bytesWritten: number };
    };
    return buffer.length === size ? { text: buffer, length: engine.bytesWritten } : undefined;
  } catch {
    return undefined;
  }
}

/** As git reads them: only the lines right after the tree. */
function parentsOf(text: Buffer, digits: number): string[] {
  const parents: string[] = [];
  const isParent = (at: number): boolean => text.toString("latin1", at, at + 7) === "parent ";
  for (let at = digits + 6; isParent(at) && parents.length < MAX_PARENTS; at += digits + 8)
    parents.push(text.toString("latin1", at + 7, at + 7 + digits).toLowerCase());
  return parents.filter((id) => /^[0-9a-f]+$/.test(id) && id.length === digits);
}

function subjectOf(text: Buffer): string {
  const start = text.indexOf("\n\n");
  return start < 0 ? "" : (text.toString("utf8", start + 2, start + 300).split("\n", 1)[0] ?? "");
}

/**
 * Starts after the word PACK, and gives at most `wanted` commits by their ids. `hold` is told of the memory that each
 * takes, and says whether there is room.
 */
export function* parseCommits(
  digits: number,
  wanted: number,
  hold: (bytes: number) => boolean,
): Parser<Map<string, Commit>> {
  const commits = new Map<string, Commit>();
  // By offset and by id. Tags are kept too, since git writes them among the commits, and as deltas on each other.
  const bases = new Map<number | string | undefined, { kind: "commit" | "tag"; text: Buffer }>();
  const start = yield 8;
  const count = start.length === 8 && start.readUInt32BE(0) === 2 ? start.readUInt32BE(4) : 0;
  for (let index = 0, offset = 12, total = 0; index < count && commits.size < wanted; index++) {
    const peeked = yield 48;
    const { type, size, base, length } = headOf(peeked, digits / 2);
    if (!Object.values(TYPES).includes(type) || !(size <= MAX_OBJECT_BYTES) || length >= peeked.length) break;
    yield length - peeked.length;
    const window = yield size + (size >> 3) + 64;
    const inflated = inflate(window, size);
    if (!inflated) break;
    yield inflated.length - window.length;

    const source = bases.get(typeof base === "number" ? offset - base : base);
    const kind = type === TYPES.commit ? "commit" : type === TYPES.tag ? "tag" : source?.kind;
    const text = source ? applyDelta(source.text, inflated.text) : inflated.text;
    // A delta on anything else is a tree or a blob, whose base the host has.
    if (!kind || !text) break;
    const bytes = OVERHEAD_BYTES + Math.max(text.length, size, inflated.length);
    spend(bytes);
    total += bytes;
    if (total > MAX_COMMIT_BYTES || !hold(bytes)) break;
    const id = createHash(digits === 40 ? "sha1" : "sha256")
      .update(`${kind} ${text.length}\0`)
      .update(text)
      .digest("hex");
    const object = { kind, text } as const;
    bases.set(offset, object).set(id, object);
    if (kind === "commit") commits.set(id, { parents: parentsOf(text, digits), subject: subjectOf(text) });
    offset += length + inflated.length;
  }
  return commits;
}
