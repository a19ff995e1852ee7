// A PKCS#12 file (RFC 7292) of certificates for Java to trust. With no encryption and no MAC it needs no password,
// and the same certificates always give the same bytes.
import { sha256 } from "../digest.ts";
import { der, EXPLICIT, id, SEQUENCE, SET, TAGS } from "./der.ts";

const IDS = {
  data: id("1.2.840.113549.1.7.1"),
  certBag: id("1.2.840.113549.1.12.10.1.3"),
  x509Certificate: id("1.2.840.113549.1.9.22.1"),
  friendlyName: id("1.2.840.113549.1.9.20"),
  /** Java ignores a certificate without this attribute. */
  trustedKeyUsage: id("2.16.840.1.113894.746875.1.1"),
  anyExtendedKeyUsage: id("2.5.29.37.0"),
};
const VERSION_3 = der(TAGS.integer, Buffer.of(3));

const wrapped = (type: Buffer, bytes: Buffer): Buffer => der(SEQUENCE, type, der(EXPLICIT, der(TAGS.octets, bytes)));
const attribute = (type: Buffer, value: Buffer): Buffer => der(SEQUENCE, type, der(SET, value));

function bagOf(raw: Buffer): Buffer {
  const alias = der(TAGS.utf16, Buffer.from(sha256(raw), "utf16le").swap16());
  return der(
    SEQUENCE,
    IDS.certBag,
    der(EXPLICIT, wrapped(IDS.x509Certificate, raw)),
    der(SET, attribute(IDS.trustedKeyUsage, IDS.anyExtendedKeyUsage), attribute(IDS.friendlyName, alias)),
  );
}

export function trustStoreOf(certificates: Buffer[]): Buffer {
  const contents = wrapped(IDS.data, der(SEQUENCE, ...certificates.map(bagOf)));
  return der(SEQUENCE, VERSION_3, wrapped(IDS.data, der(SEQUENCE, contents)));
}
