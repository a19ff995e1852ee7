// Searches for many byte strings in one pass that reads only a part of the data. Whatever holds a string of `stride + 3`
// bytes has four of them at some multiple of the stride, so it is enough to look those up.

const GRAM = 4;
/** A shorter string would slow the pass down for all, so it is left to a search of its own. */
const MIN_BYTES = 8;
const MAX_STRIDE = 24;
/** The table has two words or more for each gram. */
const MIN_WORD_BITS = 10;
const MAX_WORD_BITS = 18;

/** A hash's upper bits choose a word of the table, and ten lower ones two bits in it, so that few grams pass by chance. */
const hashOf = (gram: number): number => Math.imul(gram, 0x9e3779b1 | 0);
const firstBit = (hash: number): number => 1 << (hash >>> 9);
const secondBit = (hash: number): number => 1 << (hash >>> 4);

/** A bit for each group, which is set if the data holds one of that group's strings. */
export type Sieve = (data: Buffer) => number;

/** Takes up to 31 groups. */
export function sieveFor(groups: Buffer[][]): Sieve {
  const strings = groups.flatMap((group, index) => group.map((bytes) => ({ bytes, bit: 1 << index })));
  const long = strings.filter(({ bytes }) => bytes.length >= MIN_BYTES);
  const short = strings.filter(({ bytes }) => bytes.length < MIN_BYTES);
  const stride = Math.min(MAX_STRIDE, ...long.map(({ bytes }) => bytes.length - GRAM + 1));
  /** For each long string in turn, the grams at its first `stride` places. */
  const grams = new Int32Array(long.length * stride);
  const shift = Math.min(Math.max(Math.clz32(2 * grams.length), 32 - MAX_WORD_BITS), 32 - MIN_WORD_BITS);
  const hashes = new Int32Array(2 ** (32 - shift));
  /** The grams of eight words are a list: the index of its last, and for each gram that of the one before. */
  const lasts = new Int32Array(hashes.length >> 3).fill(-1);
  const earlier = new Int32Array(grams.length);
  for (let index = 0; index < grams.length; index++) {
    const gram = long[Math.floor(index / stride)]?.bytes.readInt32LE(index % stride) ?? 0;
    const word = hashOf(gram) >>> shift;
    hashes[word] = (hashes[word] ?? 0) | firstBit(hashOf(gram)) | secondBit(hashOf(gram));
    grams[index] = gram;
    earlier[index] = lasts[word >> 3] ?? -1;
    lasts[word >> 3] = index;
  }

  function groupsAt(data: Buffer, at: number, gram: number): number {
    let found = 0;
    for (let index = lasts[hashOf(gram) >>> (shift + 3)] ?? -1; index >= 0; index = earlier[index] ?? -1) {
      const string = grams[index] === gram ? long[Math.floor(index / stride)] : undefined;
      const start = at - (index % stride);
      if (string?.bytes.every((byte, offset) => data[start + offset] === byte)) found |= string.bit;
    }
    return found;
  }

  return (data) => {
    let found = 0;
    const view = new DataView(data.buffer, data.byteOffset, data.length);
    let at = nextHit(view, 0, stride, hashes, shift);
    for (; at >= 0; at = nextHit(view, at + stride, stride, hashes, shift))
      found |= groupsAt(data, at, view.getInt32(at, true));
    for (const { bytes, bit } of short) if (!(found & bit) && data.includes(bytes)) found |= bit;
    return found;
  };
}

function nextHit(view: DataView, from: number, stride: number, hashes: Int32Array, shift: number): number {
  for (let at = from, last = view.byteLength - GRAM; at <= last; at += stride) {
    const hash = hashOf(view.getInt32(at, true));
    const word = hashes[hash >>> shift] as number;
    if (word & firstBit(hash) && word & secondBit(hash)) return at;
  }
  return -1;
}
