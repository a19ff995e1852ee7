// Writes values in DER (X.690).

export const TAGS = {
  boolean: 1,
  integer: 2,
  bits: 3,
  octets: 4,
  null: 5,
  id: 6,
  text: 12,
  utcTime: 23,
  time: 24,
  utf16: 30,
};
export const [SEQUENCE, SET, IMPLICIT, EXPLICIT] = [0x30, 0x31, 0x80, 0xa0];

export function der(tag: number, ...parts: Uint8Array[]): Buffer {
  const length = parts.reduce((sum, part) => sum + part.length, 0);
  const digits = digitsOf(length, 8);
  return Buffer.concat([Buffer.of(tag, ...(length < 0x80 ? [] : [0x80 + digits.length]), ...digits), ...parts]);
}

/** An object identifier, from its dotted form. */
export function id(dotted: string): Buffer {
  const [first = 0, second = 0, ...rest] = dotted.split(".").map(Number);
  const bytes = [first * 40 + second, ...rest].flatMap((arc) =>
    digitsOf(arc, 7).map((digit, index, all) => (index < all.length - 1 ? 0x80 + digit : digit)),
  );
  return der(TAGS.id, Buffer.from(bytes));
}

/** The most significant first. */
function digitsOf(value: number, bits: number): number[] {
  return value >> bits ? [...digitsOf(value >> bits, bits), value % (1 << bits)] : [value];
}
