import "reflect-metadata";
import { createPrivateKey, KeyObject, randomBytes, webcrypto, X509Certificate } from "node:crypto";
import { isIP } from "node:net";
import * as x509 from "@peculiar/x509";

export interface AuthorityPem {
  certificate: string;
  key: string;
}

export interface Authority {
  /** PEM. */
  certificate: string;
  notAfter: Date;
  subject: x509.Name;
  keyId: string;
  signingKey: webcrypto.CryptoKey;
}

export interface Leaf {
  cert: string;
  key: string;
  notAfter: Date;
}

export const DAY_MS = 24 * 60 * 60 * 1000;
const AUTHORITY_YEARS = 5;
const LEAF_DAYS = 30;
const MAX_COMMON_NAME = 64;
const CURVES: Record<string, string> = { prime256v1: "P-256", secp384r1: "P-384", secp521r1: "P-521" };

/** A client's clock may be behind ours. */
const backdated = (now: Date): Date => new Date(now.getTime() - DAY_MS);

const generateKeys = (): Promise<webcrypto.CryptoKeyPair> =>
  webcrypto.subtle.generateKey({ name: "ECDSA", namedCurve: "P-256" }, true, ["sign", "verify"]);

const keyPem = (key: webcrypto.CryptoKey): string =>
  KeyObject.from(key).export({ type: "pkcs8", format: "pem" }).toString();

const certificatePem = (certificate: x509.X509Certificate): string => `${certificate.toString("pem")}\n`;

export async function createAuthority(now: Date = new Date()): Promise<AuthorityPem> {
  const keys = await generateKeys();
  const notAfter = new Date(now);
  notAfter.setUTCFullYear(now.getUTCFullYear() + AUTHORITY_YEARS);
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    // Clients look an issuer up by name, so two authorities in one bundle must not share one.
    name: [{ O: ["Tidegate"] }, { CN: [`Tidegate CA ${randomBytes(4).toString("hex")}`] }],
    notBefore: backdated(now),
    notAfter,
    keys,
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign | x509.KeyUsageFlags.cRLSign, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });
  return { certificate: certificatePem(certificate), key: keyPem(keys.privateKey) };
}

function unusable(why: string): never {
  throw new Error(`The CA cannot be used: ${why}.`);
}

function parsed<T>(parse: () => T, fault: string): T {
  try {
    return parse();
  } catch {
    return unusable(fault);
  }
}

function importSigningKey(key: KeyObject): Promise<webcrypto.CryptoKey> {
  const namedCurve = CURVES[key.asymmetricKeyDetails?.namedCurve ?? ""];
  if (!namedCurve && key.asymmetricKeyType !== "rsa") unusable("its key must be RSA, or ECDSA on a NIST curve");
  const algorithm = namedCurve ? { name: "ECDSA", namedCurve } : { name: "RSASSA-PKCS1-v1_5", hash: "SHA-256" };
  return webcrypto.subtle.importKey("pkcs8", key.export({ type: "pkcs8", format: "der" }), algorithm, false, ["sign"]);
}

/** Refuses a CA whose leaves any client would reject. Python 3.13 and later are the strictest. */
export async function loadAuthority(pem: AuthorityPem, now: Date = new Date()): Promise<Authority> {
  const native = parsed(() => new X509Certificate(pem.certificate), "its certificate is missing, cut short or not PEM");
  const key = parsed(() => createPrivateKey(pem.key), "its key is missing, cut short, encrypted or not PEM");
  if (!native.checkPrivateKey(key)) unusable("its key does not belong to its certificate");

  const certificate = new x509.X509Certificate(new Uint8Array(native.raw));
  const { notBefore, notAfter } = certificate;
  const constraints = certificate.getExtension(x509.BasicConstraintsExtension);
  const usages = certificate.getExtension(x509.KeyUsagesExtension)?.usages ?? 0;
  const keyId = certificate.getExtension(x509.SubjectKeyIdentifierExtension)?.keyId;
  if (!constraints?.ca) unusable("its certificate is not a CA's (basicConstraints lacks CA:TRUE)");
  if (!constraints.critical) unusable("its basicConstraints extension must be critical");
  if (!(usages & x509.KeyUsageFlags.keyCertSign)) unusable("it needs a keyUsage extension with keyCertSign");
  if (!keyId) unusable("it needs a subjectKeyIdentifier extension");
  if (notAfter <= now) unusable(`it expired at ${notAfter.toISOString()}`);
  if (notBefore > now) unusable(`it is not valid until ${notBefore.toISOString()}`);

  const signingKey = await importSigningKey(key);
  return { certificate: native.toString(), notAfter, subject: certificate.subjectName, keyId, signingKey };
}

function alternativeName(host: string): x509.JsonGeneralName {
  // The library misreads an IPv6 address with a dotted tail, which URL spells in hex.
  if (isIP(host) === 6) return { type: "ip", value: new URL(`http://[${host}]`).hostname.slice(1, -1) };
  return { type: isIP(host) ? "ip" : "dns", value: host };
}

/** A server certificate with a new key and a random serial. Hosts are names, or addresses without brackets. */
export async function issueLeaf(authority: Authority, hosts: string[], now: Date = new Date()): Promise<Leaf> {
  if (authority.notAfter <= now) unusable(`it expired at ${authority.notAfter.toISOString()}`);
  const keys = await generateKeys();
  const commonName = hosts.find((host) => host.length <= MAX_COMMON_NAME);
  const certificate = await x509.X509CertificateGenerator.create({
    subject: [{ O: ["Tidegate"] }, ...(commonName ? [{ CN: [commonName] }] : [])],
    issuer: authority.subject,
    notBefore: backdated(now),
    notAfter: new Date(Math.min(now.getTime() + LEAF_DAYS * DAY_MS, authority.notAfter.getTime())),
    publicKey: keys.publicKey,
    signingKey: authority.signingKey,
    extensions: [
      new x509.BasicConstraintsExtension(false, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
      new x509.SubjectAlternativeNameExtension(hosts.map(alternativeName)),
      new x509.AuthorityKeyIdentifierExtension(authority.keyId),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });
  return { cert: certificatePem(certificate), key: keyPem(keys.privateKey), notAfter: certificate.notAfter };
}
