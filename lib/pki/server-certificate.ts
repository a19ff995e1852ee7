// A server's certificate in DER (RFC 5280, section 4.1). Its shape never changes, and the library that reads and makes
// the other certificates takes ten milliseconds over it, which a first request to a host would wait.
import { createHash, type KeyObject, sign, webcrypto } from "node:crypto";
import { isIP } from "node:net";
import { promisify } from "node:util";
import ipaddr from "ipaddr.js";
import { der, EXPLICIT, IMPLICIT, id, SEQUENCE, SET, TAGS } from "./der.ts";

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

const hex = (digits: string): Buffer => Buffer.from(digits, "hex");

const IDS = {
  organization: id("2.5.4.10"),
  commonName: id("2.5.4.3"),
  basicConstraints: id("2.5.29.19"),
  keyUsage: id("2.5.29.15"),
  extendedKeyUsage: id("2.5.29.37"),
  subjectAltName: id("2.5.29.17"),
  authorityKeyIdentifier: id("2.5.29.35"),
  subjectKeyIdentifier: id("2.5.29.14"),
  serverAuth: id("1.3.6.1.5.5.7.3.1"),
  ecdsaWithSha256: id("1.2.840.10045.4.3.2"),
  rsaWithSha256: id("1.2.840.113549.1.1.11"),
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
