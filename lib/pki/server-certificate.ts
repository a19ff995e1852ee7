// A server's certificate in DER (RFC 5280, section 4.1). Its shape never changes, and the library that reads and makes
// the other certificates takes ten milliseconds over it, which a first request to a host would wait.
import { createHash, type KeyObject, sign, webcrypto } from "node:crypto";
import { isIP } from "node:net";
import { promisify } from "node:util";
import ipaddr from "ipaddr.js";

export interface Issuer {
  /** Its name, in DER. */
  subject: Uint8Array;
  /** In hexadecimal. */
  keyId: string;
  signingKey: KeyObject;
}

export interface Server {
  /** Names, or addresses without brackets. */
  hosts: string[];
  /** A P-256 key's SubjectPublicKeyInfo. */
  publicKey: Buffer;
  notBefore: Date;
  notAfter: Date;
}

const MAX_COMMON_NAME = 64;
const POINT_BYTES = 65;
const TAGS = { boolean: 1, integer: 2, bits: 3, octets: 4, null: 5, id: 6, text: 12, utcTime: 23, time: 24 };
const [SEQUENCE, SET, IMPLICIT, EXPLICIT] = [0x30, 0x31, 0x80, 0xa0];

const hex = (digits: string): Buffer => Buffer.from(digits, "hex");

function der(tag: number, ...parts: Uint8Array[]): Buffer {
  const length = parts.reduce((sum, part) => sum + part.length, 0);
  const digits = [length >> 16, (length >> 8) & 255, length & 255].slice(length > 0xffff ? 0 : length > 0xff ? 1 : 2);
  return Buffer.concat([Buffer.of(tag, ...(length < 0x80 ? [] : [0x80 + digits.length]), ...digits), ...parts]);
}

const id = (digits: string): Buffer => der(TAGS.id, hex(digits));
const IDS = {
  organization: id("55040a"),
  commonName: id("550403"),
  basicConstraints: id("551d13"),
  keyUsage: id("551d0f"),
  extendedKeyUsage: id("551d25"),
  subjectAltName: id("551d11"),
  authorityKeyIdentifier: id("551d23"),
  subjectKeyIdentifier: id("551d0e"),
  serverAuth: id("2b06010505070301"),
  ecdsaWithSha256: id("2a8648ce3d040302"),
  rsaWithSha256: id("2a864886f70d01010b"),
};
const VERSION_3 = der(EXPLICIT, der(TAGS.integer, hex("02")));
const CRITICAL = der(TAGS.boolean, hex("ff"));
const DIGITAL_SIGNATURE = der(TAGS.bits, hex("0780"));

/** Positive, and in as few bytes as it can be. */
function randomSerial(): Buffer {
  const digits = Buffer.from(webcrypto.getRandomValues(new Uint8Array(16))).toString("hex");
  return der(TAGS.integer, hex(digits.replace(/^(00)+/, "").replace(/^(?=[89a-f])/, "00")));
}

function time(date: Date): Buffer {
  const text = date.toISOString().replace(/[-:T]|\.\d+/g, "");
  return date.getUTCFullYear() < 2050
    ? der(TAGS.utcTime, Buffer.from(text.slice(2)))
    : der(TAGS.time, Buffer.from(text));
}

const attribute = (type: Buffer, value: string): Buffer =>
  der(SET, der(SEQUENCE, type, der(TAGS.text, Buffer.from(value))));

const extension = (type: Buffer, value: Buffer, ...critical: Buffer[]): Buffer =>
  der(SEQUENCE, type, ...critical, der(TAGS.octets, value));

/** ipaddr.js misreads an IPv6 address with a dotted tail, which URL spells in hexadecimal. */
function alternativeName(host: string): Buffer {
  if (!isIP(host)) return der(IMPLICIT + 2, Buffer.from(host));
  const address = isIP(host) === 6 ? new URL(`http://[${host}]`).hostname.slice(1, -1) : host;
  return der(IMPLICIT + 7, Buffer.from(ipaddr.parse(address).toByteArray()));
}

export async function serverCertificate(
  issuer: Issuer,
  { hosts, publicKey, notBefore, notAfter }: Server,
): Promise<Buffer> {
  const isRsa = issuer.signingKey.asymmetricKeyType === "rsa";
  const algorithm = isRsa ? der(SEQUENCE, IDS.rsaWithSha256, der(TAGS.null)) : der(SEQUENCE, IDS.ecdsaWithSha256);
  const commonNames = hosts.filter((host) => host.length <= MAX_COMMON_NAME).slice(0, 1);
  const keyId = createHash("sha1").update(publicKey.subarray(-POINT_BYTES)).digest();
  const extensions = der(
    SEQUENCE,
    extension(IDS.basicConstraints, der(SEQUENCE), CRITICAL),
    extension(IDS.keyUsage, DIGITAL_SIGNATURE, CRITICAL),
    extension(IDS.extendedKeyUsage, der(SEQUENCE, IDS.serverAuth)),
    extension(IDS.subjectAltName, der(SEQUENCE, ...hosts.map(alternativeName))),
    extension(IDS.authorityKeyIdentifier, der(SEQUENCE, der(IMPLICIT, hex(issuer.keyId)))),
    extension(IDS.subjectKeyIdentifier, der(TAGS.octets, keyId)),
  );
  const signed = der(
    SEQUENCE,
    VERSION_3,
    randomSerial(),
    algorithm,
    issuer.subject,
    der(SEQUENCE, time(notBefore), time(notAfter)),
    der(
      SEQUENCE,
      attribute(IDS.organization, "Tidegate"),
      ...commonNames.map((name) => attribute(IDS.commonName, name)),
    ),
    publicKey,
    der(EXPLICIT + 3, extensions),
  );
  const signature = await promisify(sign)("sha256", signed, issuer.signingKey);
  return der(SEQUENCE, signed, algorithm, der(TAGS.bits, hex("00"), signature));
}
