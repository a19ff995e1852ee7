// Searches for many byte strings in one pass that reads only a part of the data. Whatever holds a string of `stride + 3`
// bytes has four of them at some multiple of the stride, so it is enough to look those up.

const GRAM = 4;
/** A shorter string would slow the pass down for all, so it is left to a search of its own. */
const MIN_BYTES = 8;
const MAX_STRIDE = 24;
const WORD_BITS = 10;

/** A hash chooses a word of the table and two bits in it, so that few grams pass by chance. */
const hashOf = (gram: number): number => Math.imul(gram, 0x9e3779b1 | 0);
const wordOf = (hash: number): number => hash >>> (32 - WORD_BITS);
const firstBit = (hash: number): number => 1 << (hash >>> (27 - WORD_BITS));
const secondBit = (hash: number): number => 1 << (hash >>> (22 - WORD_BITS));

/** A bit for each group, which is set if the data holds one of that group's strings. */
export type Sieve = (data: Buffer) => number;

/** Takes up to 31 groups. */
export function sieveFor(groups: Buffer[][]): Sieve {
  const strings = groups.flatMap((group, index) => group.map((bytes) => ({ bytes, bit: 1 << index })));
  const long = strings.filter(({ bytes }) => bytes.length >= MIN_BYTES);
  const short = strings.filter(({ bytes }) => bytes.length < MIN_BYTES);
  const stride = Math.min(MAX_STRIDE, ...long.map(({ bytes }) => bytes.length - GRAM + 1));
  const hashes = new Int32Array(2 ** WORD_BITS);
  /** For each long string in turn, the grams at its first `stride` places. */
  const grams = new Int32Array(long.length * stride);
  long.forEach(({ bytes }, index) => {
    for (let at = 0; at < stride; at++) {
      const gram = bytes.readInt32LE(at);
      const hash = hashOf(gram);
      hashes[wordOf(hash)] = (hashes[wordOf(hash)] ?? 0) | firstBit(hash) | secondBit(hash);
      grams[index * stride + at] = gram;
    }
  });

  function groupsAt(data: Buffer, at: number, gram: number): number {
    let found = 0;
    for (let index = grams.indexOf(gram); index >= 0; index = grams.indexOf(gram, index + 1)) {
      const string = long[Math.floor(index / stride)];
      const start = at - (index % stride);
      if (string?.bytes.every((byte, offset) => data[start + offset] === byte)) found |= string.bit;
    }
    return found;
  }

  return (data) => {
    let found = 0;
    const view = new DataView(data.buffer, data.byteOffset, data.length);
    for (let at = nextHit(view, 0, stride, hashes); at >= 0; at = nextHit(view, at + stride, stride, hashes))
      found |= groupsAt(data, at, view.getInt32(at, true));
    for (const { bytes, bit } of short) if (!(found & bit) && data.includes(bytes)) found |= bit;
    return found;
  };
}

function nextHit(view: DataView, from: number, stride: number, hashes: Int32Array): number {
  for (let at = from, last = view.byteLength - GRAM; at <= last; at += stride) {
    const hash = hashOf(view.getInt32(at, true));
    const word = hashes[wordOf(hash)] as number;
    if (word & firstBit(hash) && word & secondBit(hash)) return at;
  }
  return -1;
}
