import "reflect-metadata";
import {
  createPrivateKey,
  generateKeyPairSync,
  KeyObject,
  randomBytes,
  webcrypto,
  type X509Certificate,
} from "node:crypto";
import * as x509 from "@peculiar/x509";
import { KEY_ALGORITHMS, type KeyType } from "./key-type.ts";
import { certificatesIn } from "./pem.ts";
import { type Issuer, serverCertificate } from "./server-certificate.ts";

export interface AuthorityPem {
  /** For an intermediate CA, followed by its issuers up to a root. */
  certificate: string;
  key: string;
}

export interface Authority extends Issuer {
  /** PEM. */
  certificate: string;
  /** What a client must trust: the certificate itself, or the root above it. PEM. */
  root: string;
  /** What a leaf is sent with, to lead to the root. PEM. */
  chain: string;
  notBefore: Date;
  /** The earliest end of any certificate up to the root. */
  notAfter: Date;
  /** Such as ecdsa-p256 or rsa-2048. */
  keyType: string;
}

export interface Leaf {
  /** With its chain. */
  cert: string;
  key: string;
  notAfter: Date;
}

export const DAY_MS = 24 * 60 * 60 * 1000;
const AUTHORITY_YEARS = 5;
const LEAF_DAYS = 30;
const MIN_RSA_BITS = 2048;
/** cert-manager does not backdate, and its clock may be ahead of ours. */
const SKEW_MS = 5 * 60 * 1000;
const CURVES: Record<string, string> = { prime256v1: "P-256", secp384r1: "P-384", secp521r1: "P-521" };

/** A client's clock may be behind ours. */
const backdated = (now: Date): Date => new Date(now.getTime() - DAY_MS);

const generateKeys = (type: KeyType = "ecdsa-p256"): Promise<webcrypto.CryptoKeyPair> =>
  webcrypto.subtle.generateKey(KEY_ALGORITHMS[type], true, ["sign", "verify"]);

const keyPem = (key: webcrypto.CryptoKey): string =>
  KeyObject.from(key).export({ type: "pkcs8", format: "pem" }).toString();

const certificatePem = (certificate: x509.X509Certificate): string => `${certificate.toString("pem")}\n`;

export async function createAuthority(now: Date = new Date(), keyType?: KeyType): Promise<AuthorityPem> {
  const keys = await generateKeys(keyType);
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

function typeOf({ asymmetricKeyType, asymmetricKeyDetails }: KeyObject): string {
  const { namedCurve = "", modulusLength = 0 } = asymmetricKeyDetails ?? {};
  if (CURVES[namedCurve]) return `ecdsa-p${CURVES[namedCurve].slice(2)}`;
  if (asymmetricKeyType === "rsa" && modulusLength >= MIN_RSA_BITS) return `rsa-${modulusLength}`;
  return unusable(`its key must be RSA of ${MIN_RSA_BITS} bits or more, or ECDSA on a NIST curve`);
}

/** `below` counts the CAs between this one and a leaf. Returns its key identifier. */
function checkIssuer(certificate: x509.X509Certificate, below: number, now: Date): string {
  const refuse = (why: string): never => unusable(below ? `in its issuer ${certificate.subject}, ${why}` : why);
  const { notBefore, notAfter } = certificate;
  const constraints = certificate.getExtension(x509.BasicConstraintsExtension);
  const usages = certificate.getExtension(x509.KeyUsagesExtension)?.usages ?? 0;
  const purposes = certificate.getExtension(x509.ExtendedKeyUsageExtension)?.usages;
  if (!constraints?.ca) return refuse("its certificate is not a CA's (basicConstraints lacks CA:TRUE)");
  if (!constraints.critical) refuse("its basicConstraints extension must be critical");
  if ((constraints.pathLength ?? below) < below) refuse("its path length allows no CA that far below it");
  if (!(usages & x509.KeyUsageFlags.keyCertSign)) refuse("it needs a keyUsage extension with keyCertSign");
  if (purposes && !purposes.includes(x509.ExtendedKeyUsage.serverAuth)) refuse("its extendedKeyUsage lacks serverAuth");
  if (notAfter <= now) refuse(`it expired at ${notAfter.toISOString()}`);
  if (+notBefore > +now + SKEW_MS) refuse(`it is not valid until ${notBefore.toISOString()}`);
  const keyId = certificate.getExtension(x509.SubjectKeyIdentifierExtension)?.keyId;
  return keyId || refuse("it needs a subjectKeyIdentifier extension");
}

/** A certificate's issuers up to a root, which OpenSSL insists on. */
function issuersOf(certificate: X509Certificate, others: X509Certificate[]): X509Certificate[] {
  if (certificate.subject === certificate.issuer && certificate.verify(certificate.publicKey)) return [];
  const issuer = others.find((other) => other.subject === certificate.issuer && certificate.verify(other.publicKey));
  if (!issuer) unusable("its chain does not end in a root; add the issuers' certificates");
  const rest = others.filter((other) => other !== issuer);
  return [issuer, ...issuersOf(issuer, rest)];
}

/** Refuses a CA whose leaves any client would reject. Python 3.13 and later are the strictest. */
export async function loadAuthority(pem: AuthorityPem, now: Date = new Date()): Promise<Authority> {
  const unreadable = "its certificate is missing, cut short or not PEM";
  const [native = unusable(unreadable), ...others] = parsed(() => certificatesIn(pem.certificate), unreadable);
  const key = parsed(() => createPrivateKey(pem.key), "its key is missing, cut short, encrypted or not PEM");
  if (!native.checkPrivateKey(key)) unusable("its key does not belong to its certificate");

  const certificate = new x509.X509Certificate(native.toString());
  const keyId = checkIssuer(certificate, 0, now);
  const issuers = issuersOf(native, others);
  for (const [index, issuer] of issuers.entries()) checkIssuer(new x509.X509Certificate(`${issuer}`), index + 1, now);
  const path = [native, ...issuers];
  return {
    certificate: native.toString(),
    root: `${path.at(-1)}`,
    chain: path.slice(0, -1).join(""),
    notBefore: certificate.notBefore,
    notAfter: new Date(Math.min(...path.map(({ validTo }) => Date.parse(validTo)))),
    keyType: typeOf(key),
    subject: new Uint8Array(certificate.subjectName.toArrayBuffer()),
    keyId,
    signingKey: key,
  };
}

/** For a server whose clients pin it, and so need no end date. It can sign nothing. */
export async function createPinned(host: string): Promise<Pick<Leaf, "cert" | "key">> {
  const keys = await generateKeys();
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    name: [{ O: ["Tidegate"] }, { CN: [host] }],
    notBefore: backdated(new Date()),
    // RFC 5280, section 4.1.2.5.
    notAfter: new Date("9999-12-31T23:59:59Z"),
    keys,
    extensions: [
      new x509.BasicConstraintsExtension(false, undefined, true),
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
      new x509.SubjectAlternativeNameExtension([{ type: "dns", value: host }]),
    ],
  });
  return { cert: certificatePem(certificate), key: keyPem(keys.privateKey) };
}

/** A server certificate with a new key and a random serial. Hosts are names, or addresses without brackets. */
export async function issueLeaf(
  authority: Authority,
  hosts: string[],
  now: Date = new Date(),
  lifeMs: number = LEAF_DAYS * DAY_MS,
): Promise<Leaf> {
  if (authority.notAfter <= now) unusable(`it expired at ${authority.notAfter.toISOString()}`);
  const { publicKey, privateKey } = generateKeyPairSync("ec", {
    namedCurve: "P-256",
    publicKeyEncoding: { type: "spki", format: "der" },
    privateKeyEncoding: { type: "pkcs8", format: "pem" },
  });
  const notAfter = new Date(Math.floor(Math.min(+now + lifeMs, +authority.notAfter) / 1000) * 1000);
  const certificate = await serverCertificate(authority, { hosts, publicKey, notBefore: backdated(now), notAfter });
  return {
    cert: `${x509.PemConverter.encode(certificate, "CERTIFICATE")}
${authority.chain}`,
    key: privateKey,
    notAfter,
  };
}
