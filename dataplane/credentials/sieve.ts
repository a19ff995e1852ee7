// Rules out many byte strings in one pass that reads only a part of the data. Whatever holds a string of `stride + 3`
// bytes has four of them at some multiple of the stride, so it is enough to look those up.

const GRAM = 4;
/** A shorter string would slow the pass down for all, so it is left to a search of its own. */
const MIN_BYTES = 8;
const MAX_STRIDE = 16;
const HASH_BITS = 15;

const hashOf = (gram: number): number => Math.imul(gram, 0x9e3779b1) >>> (32 - HASH_BITS);

/** A bit for each group, which is clear if the data holds none of that group's strings. */
export type Sieve = (data: Buffer) => number;

/** Takes up to 32 groups. */
export function sieveFor(groups: Buffer[][]): Sieve {
  const isSieved = (group: Buffer[]): boolean => group.every(({ length }) => length >= MIN_BYTES);
  const lengths = groups.filter(isSieved).flatMap((group) => group.map(({ length }) => length));
  const stride = Math.min(MAX_STRIDE, Math.min(...lengths) - GRAM + 1);
  const hashes = new Uint8Array(2 ** HASH_BITS / 8);
  const grams = new Map<number, number>();
  let always = 0;
  groups.forEach((group, index) => {
    if (!isSieved(group)) always |= 1 << index;
    else {
      for (const string of group) {
        for (let at = 0; at < stride; at++) {
          const gram = string.readInt32LE(at);
          const hash = hashOf(gram);
          hashes[hash >>> 3] = (hashes[hash >>> 3] ?? 0) | (1 << (hash & 7));
          grams.set(gram, (grams.get(gram) ?? 0) | (1 << index));
        }
      }
    }
  });
  return (data) => always | sift(data, stride, hashes, grams);
}

function sift(data: Buffer, stride: number, hashes: Uint8Array, grams: Map<number, number>): number {
  const view = new DataView(data.buffer, data.byteOffset, data.length);
  let found = 0;
  for (let at = 0, last = data.length - GRAM; at <= last; at += stride) {
    const gram = view.getInt32(at, true);
    const hash = hashOf(gram);
    if ((hashes[hash >>> 3] ?? 0) & (1 << (hash & 7))) found |= grams.get(gram) ?? 0;
  }
  return found;
}
