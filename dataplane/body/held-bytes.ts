import { PIECE_BYTES } from "../limits/pieces.ts";

/** Compressed bytes that wait until what they decode to has been cleared. Offsets count from the body's start. */
export class HeldBytes {
  readonly chunks: Buffer[] = [];
  received = 0;
  released = 0;
  /** Each says that the bytes up to one offset decode to the content up to another. */
  readonly #marks: { bytes: number; content: number }[] = [];
  #cleared = 0;

  get memory(): number {
    return this.received - this.released + this.chunks.length * PIECE_BYTES;
  }

  get allCleared(): boolean {
    return this.#cleared === this.received;
  }

  add(chunk: Buffer): void {
    this.chunks.push(chunk);
    this.received += chunk.length;
  }

  /** Notes how far the decoder has come in the bytes and in the content, and how much content has been cleared. */
  note(bytes: number, content: number, cleared: number): void {
    this.#marks.push({ bytes, content });
    const passed = this.#marks.splice(0, this.#marks.findLastIndex((mark) => mark.content <= cleared) + 1);
    this.#cleared = passed.at(-1)?.bytes ?? this.#cleared;
  }

  /** Whether there are only zeros from this offset on, such as pad an archive. */
  isPadding(offset: number): boolean {
    if (offset === this.received) return true;
    return Buffer.concat(this.chunks)
      .subarray(offset - this.released)
      .every((byte) => byte === 0);
  }

  /** Gives up the bytes that have been cleared, or those before `end`. */
  release(end = this.#cleared): Buffer[] {
    let count = 0;
    for (const { length } of this.chunks) {
      if (this.released + length > end) break;
      this.released += length;
      count++;
    }
    const released = this.chunks.splice(0, count);
    const [next] = this.chunks;
    if (next && this.released < end) {
      released.push(next.subarray(0, end - this.released));
      this.chunks[0] = next.subarray(end - this.released);
      this.released = end;
    }
    return released;
  }
}
