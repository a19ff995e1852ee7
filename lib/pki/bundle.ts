import { rootCertificates } from "node:tls";
import { blocksIn } from "./pem.ts";
import type { Roots } from "./roots.ts";
import { trustStoreOf } from "./trust-store.ts";

/** The content of each of TRUST_FILES. None holds a key. */
export interface Trust {
  ca: string;
  extra: string;
  bundle: string;
  trustStore: Buffer;
  generation: string;
}

const pemOf = (base64: string): string =>
  `-----BEGIN CERTIFICATE-----\n${base64.replace(/.{1,64}/g, "$&\n")}-----END CERTIFICATE-----\n`;

/** A spliced tunnel shows the origin's own certificate, so a client that takes one file needs the origins' roots too. */
export function trustOf({ pem, generation }: Roots, upstreamCa: string[]): Trust {
  // Each has been checked where it came in. Parsing Node's own roots again would take a tenth of a second.
  const all = blocksIn([pem, ...upstreamCa, ...rootCertificates].join("\n"));
  const certificates = [...new Set(all.map((block) => block.replace(/-----[A-Z ]+-----|\s/g, "")))];
  return {
    ca: pem,
    extra: pem + upstreamCa.join(""),
    bundle: certificates.map(pemOf).join(""),
    trustStore: trustStoreOf(certificates.map((base64) => Buffer.from(base64, "base64"))),
    generation: `${generation}`,
  };
}
