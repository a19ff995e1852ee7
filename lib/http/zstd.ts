// Zstandard (RFC 8878), which Node 20's zlib lacks. The decoder is the reference library, as WebAssembly.
import { setImmediate } from "node:timers/promises";
import type { Codec, Decoder } from "./codec.ts";

/**
 * The most that HTTP allows (RFC 9659).
 * @limit requests :: The window of zstd :: {MAX_WINDOW_BYTES} :: 400 `bad_encoding`; a response is cut
 */
export const MAX_WINDOW_BYTES = 8 * 1024 * 1024;
const BLOCK_BYTES = 128 * 1024;
const BLOCK_HEADER_BYTES = 3;
const MAGIC = 0xfd2fb528;
const MIN_HEADER_BYTES = 5;
const MAX_HEADER_BYTES = 18;

/** The library's C functions. */
interface Library {
  memory: { buffer: ArrayBuffer };
  malloc(bytes: number): number;
  ZSTD_createDCtx(): number;
  ZSTD_freeDCtx(context: number): void;
  /** Negative for an error, 0 at the end of a frame, and otherwise how many bytes it wants next. */
  ZSTD_decompressStream(context: number, output: number, input: number): number;
}

/** Where the library's arguments are put: two of its buffer structs, and the room that each points to. */
const [INPUT, OUTPUT, INPUT_ROOM] = [0, 12, 24];
const OUTPUT_ROOM = INPUT_ROOM + BLOCK_BYTES + BLOCK_HEADER_BYTES;

interface Engine {
  library: Library;
  scratch: number;
}

/** The package's own loop overlooks errors, and frees nothing if it is left early. So only its instance is taken. */
async function load(): Promise<Engine> {
  const { ZSTDDecoder } = await import("zstddec/stream");
  const loader = new ZSTDDecoder();
  const { _init: adopt } = loader;
  let library: Library | undefined;
  loader._init = (source) => {
    adopt(source);
    library = source.instance.exports as unknown as Library;
  };
  await loader.init();
  if (!library) throw new Error("zstddec was loaded by someone else");
  return { library, scratch: library.malloc(OUTPUT_ROOM + BLOCK_BYTES) };
}

let loading: Promise<Engine> | undefined;

interface Step {
  plain: Buffer;
  used: number;
  wanted: number;
}

/** The input is at most what the library wants, so it gives at most a block, and keeps no content back. */
function decompress({ library, scratch }: Engine, context: number, input: Buffer): Step {
  const before = Buffer.from(library.memory.buffer, scratch);
  const fields = [scratch + INPUT_ROOM, input.length, 0, scratch + OUTPUT_ROOM, BLOCK_BYTES, 0];
  for (const [index, field] of fields.entries()) before.writeUInt32LE(field, 4 * index);
  before.set(input, INPUT_ROOM);
  const wanted = library.ZSTD_decompressStream(context, scratch + OUTPUT, scratch + INPUT);
  // The memory moves if it grows.
  const after = Buffer.from(library.memory.buffer, scratch);
  const used = after.readUInt32LE(INPUT + 8);
  if (wanted < 0 || used === 0) throw new Error("the zstd data is broken");
  const plain = Buffer.from(after.subarray(OUTPUT_ROOM, OUTPUT_ROOM + after.readUInt32LE(OUTPUT + 8)));
  return { plain, used, wanted };
}

/** The window that a frame asks for, as far as its first bytes show (section 3.1.1.1). */
function windowOf(start: Buffer): number {
  const header = Buffer.concat([start], MAX_HEADER_BYTES);
  if (header.readUInt32LE(0) !== MAGIC) return 0;
  const [descriptor = 0, window = 0] = header.subarray(4);
  if (!(descriptor & 0x20)) return 2 ** (10 + (window >> 3)) * (1 + (window & 7) / 8);
  // A single segment's window is its content's size.
  const size = header.subarray(5 + ((1 << (descriptor & 3)) >> 1)).subarray(0, 1 << (descriptor >> 6));
  return size.reduceRight((sum, byte) => sum * 256 + byte, 0);
}

/** So much work, counted in bytes of content, is done before others get a turn. */
const TURN_BYTES = 512 * 1024;
const CALL_BYTES = 1024;

export function zstdDecoder(): Decoder {
  let context: number | undefined;
  let free = (): void => {};
  let closed = false;
  /** The first bytes of the frame that is being read. */
  let start = Buffer.alloc(0);
  let wanted = MIN_HEADER_BYTES;
  let taken = 0;
  const decoder = {
    settled: 0,
    async *push(chunk?: Buffer): AsyncGenerator<Buffer> {
      if (!chunk && start.length > 0) throw new Error("the zstd data is cut short");
      loading ??= load();
      const engine = await loading;
      for (let rest = chunk, work = 0; rest?.length; ) {
        if (closed) throw new Error("the codec was closed");
        context ??= open(engine);
        const input = rest.subarray(0, Math.min(wanted, BLOCK_BYTES + BLOCK_HEADER_BYTES));
        if (start.length < MAX_HEADER_BYTES) {
          start = Buffer.concat([start, input.subarray(0, MAX_HEADER_BYTES)]);
          if (windowOf(start) > MAX_WINDOW_BYTES) throw new Error("the zstd window is too large");
        }
        const step = decompress(engine, context, input);
        rest = rest.subarray(step.used);
        taken += step.used;
        wanted = step.wanted || MIN_HEADER_BYTES;
        if (step.wanted === 0) start = Buffer.alloc(0);
        // Part of a block yields nothing, and yet its literals can be read.
        if (step.wanted === 0 || step.plain.length > 0) decoder.settled = taken;
        if (step.plain.length > 0) yield step.plain;
        work += CALL_BYTES + step.plain.length;
        if (work > TURN_BYTES) work = await setImmediate(0);
      }
    },
    close(): void {
      if (!closed) free();
      closed = true;
    },
  };
  function open({ library }: Engine): number {
    const made = library.ZSTD_createDCtx();
    if (made === 0) throw new Error("there is no memory for a zstd decoder");
    free = () => library.ZSTD_freeDCtx(made);
    return made;
  }
  return decoder;
}

function block(content: Buffer, last: boolean): Buffer {
  const header = Buffer.alloc(BLOCK_HEADER_BYTES);
  header.writeUIntLE((content.length << 3) | Number(last), 0, BLOCK_HEADER_BYTES);
  return Buffer.concat([header, content]);
}

/** Writes a frame of raw blocks, and so does not compress. Only a body that held a secret is encoded again. */
export function zstdEncoder(): Codec {
  let begun = false;
  return {
    *push(chunk) {
      // No size and no checksum, and a window of one block.
      if (!begun) yield Buffer.from("28b52ffd0038", "hex");
      begun = true;
      if (!chunk) yield block(Buffer.alloc(0), true);
      else
        for (let at = 0; at < chunk.length; at += BLOCK_BYTES) yield block(chunk.subarray(at, at + BLOCK_BYTES), false);
    },
    close() {},
  };
}
