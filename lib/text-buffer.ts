/** A buffer that has grown past this is given up when it is empty. */
const KEPT_BYTES = 1024 * 1024;

/** Text that waits to be sent, in UTF-8. As strings it would outlive the young generation, and cause full collections. */
export class TextBuffer {
  #bytes = Buffer.alloc(0);
  #length = 0;

  get length(): number {
    return this.#length;
  }

  /** Says how many bytes it took. */
  append(text: string): number {
    const most = this.#length + 3 * text.length;
    if (most > this.#bytes.length) {
      const larger = Buffer.allocUnsafe(2 * most);
      larger.set(this.peek());
      this.#bytes = larger;
    }
    const written = this.#bytes.write(text, this.#length);
    this.#length += written;
    return written;
  }

  /** The first bytes, which stay as they are until `remove`. */
  peek(count = this.#length): Buffer {
    return this.#bytes.subarray(0, count);
  }

  remove(count = this.#length): void {
    this.#bytes.copyWithin(0, count, this.#length);
    this.#length -= count;
    if (this.#length === 0 && this.#bytes.length > KEPT_BYTES) this.#bytes = Buffer.alloc(0);
  }
}
