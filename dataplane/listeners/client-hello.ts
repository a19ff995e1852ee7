// The server name in a ClientHello: RFC 8446, sections 4.1.2 and 5.1, and RFC 6066, section 3.
// The name must be read byte for byte. Decoding it as ASCII would drop the high bits, and take á.test for a.test.

export const HANDSHAKE_RECORD = 22;
const CLIENT_HELLO = 1;
const SERVER_NAME_EXTENSION = 0;
const HOST_NAME = 0;
/** @limit connections :: A TLS ClientHello that is spliced :: {MAX_HELLO_BYTES} :: The tunnel closes */
const MAX_HELLO_BYTES = 32 * 1024;
const MAX_RECORDS = 64;
/** The message's type and length, its version and its random bytes. */
const FIXED_BYTES = 38;

/** The first handshake message, which a client may spread over several records. Undefined until all of it has come. */
export function firstHandshake(bytes: Buffer): Buffer | "broken" | undefined {
  const fragments: Buffer[] = [];
  let [received, length] = [0, Number.POSITIVE_INFINITY];
  for (let at = 0; at + 5 <= bytes.length; at += 5 + bytes.readUInt16BE(at + 3)) {
    if (bytes[at] !== HANDSHAKE_RECORD || fragments.length > MAX_RECORDS) return "broken";
    const fragment = bytes.subarray(at + 5, at + 5 + bytes.readUInt16BE(at + 3));
    fragments.push(fragment);
    if (received < 4 && received + fragment.length >= 4) {
      length = 4 + Buffer.concat(fragments, 4).readUIntBE(1, 3);
      if (length > MAX_HELLO_BYTES) return "broken";
    }
    received += fragment.length;
    if (received >= length) return Buffer.concat(fragments, length);
  }
  return undefined;
}

/** Splits off a vector whose length comes first, in `width` bytes. Throws if the bytes end before it does. */
function vector(bytes: Buffer, width: 1 | 2): [content: Buffer, rest: Buffer] {
  const end = width + bytes.readUIntBE(0, width);
  if (end > bytes.length) throw new RangeError("a vector is cut short");
  return [bytes.subarray(width, end), bytes.subarray(end)];
}

function lastVector(bytes: Buffer): Buffer {
  const [content, rest] = vector(bytes, 2);
  if (rest.length > 0) throw new RangeError("bytes follow the last vector");
  return content;
}

/** The one host name of each server name extension. Undefined if the message is anything but such a ClientHello. */
export function namesIn(hello: Buffer): string[] | undefined {
  if (hello[0] !== CLIENT_HELLO) return undefined;
  try {
    // The session's id, the cipher suites and the compression methods.
    let rest = hello.subarray(FIXED_BYTES);
    for (const width of [1, 2, 1] as const) [, rest] = vector(rest, width);
    const names: string[] = [];
    for (let extensions = rest.length > 0 ? lastVector(rest) : rest; extensions.length > 0; ) {
      const [content, next] = vector(extensions.subarray(2), 2);
      if (extensions.readUInt16BE() === SERVER_NAME_EXTENSION) {
        const list = lastVector(content);
        if (list[0] !== HOST_NAME) return undefined;
        names.push(lastVector(list.subarray(1)).toString("latin1"));
      }
      extensions = next;
    }
    return names;
  } catch {
    return undefined;
  }
}
