// A PKCS#12 file (RFC 7292) of certificates for Java to trust. With no encryption and no MAC it needs no password,
// and the same certificates always give the same bytes. Only node-forge's ASN.1 writer is used, since the rest cannot
// read an ECDSA certificate.

import type forge from "node-forge";
// @ts-expect-error Only the package's entry has types, and that would load all its ciphers too.
import untyped from "node-forge/lib/asn1.js";
import { sha256 } from "../digest.ts";

const asn1: typeof forge.asn1 = untyped;
const { Class, Type } = asn1;
type Value = forge.asn1.Asn1;

const OIDS = {
  data: "1.2.840.113549.1.7.1",
  certBag: "1.2.840.113549.1.12.10.1.3",
  x509Certificate: "1.2.840.113549.1.9.22.1",
  friendlyName: "1.2.840.113549.1.9.20",
  /** Java ignores a certificate without this attribute. */
  trustedKeyUsage: "2.16.840.1.113894.746875.1.1",
  anyExtendedKeyUsage: "2.5.29.37.0",
};

const primitive = (type: forge.asn1.Type, bytes: string): Value => asn1.create(Class.UNIVERSAL, type, false, bytes);
const sequence = (...values: Value[]): Value => asn1.create(Class.UNIVERSAL, Type.SEQUENCE, true, values);
const set = (...values: Value[]): Value => asn1.create(Class.UNIVERSAL, Type.SET, true, values);
const explicit = (value: Value): Value => asn1.create(Class.CONTEXT_SPECIFIC, 0, true, [value]);
const oid = (id: string): Value => primitive(Type.OID, asn1.oidToDer(id).getBytes());
const der = (value: Value): string => asn1.toDer(value).getBytes();
const wrapped = (id: string, bytes: string): Value => sequence(oid(id), explicit(primitive(Type.OCTETSTRING, bytes)));

function bagOf(raw: Buffer): Value {
  const alias = sha256(raw);
  return sequence(
    oid(OIDS.certBag),
    explicit(wrapped(OIDS.x509Certificate, raw.toString("latin1"))),
    set(
      sequence(oid(OIDS.trustedKeyUsage), set(oid(OIDS.anyExtendedKeyUsage))),
      sequence(oid(OIDS.friendlyName), set(primitive(Type.BMPSTRING, alias))),
    ),
  );
}

export function trustStoreOf(certificates: Buffer[]): Buffer {
  const contents = wrapped(OIDS.data, der(sequence(...certificates.map(bagOf))));
  const pfx = sequence(primitive(Type.INTEGER, "\x03"), wrapped(OIDS.data, der(sequence(contents))));
  return Buffer.from(der(pfx), "latin1");
}
