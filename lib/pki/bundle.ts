import { rootCertificates } from "node:tls";
import { certificatesIn } from "./pem.ts";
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

/** A spliced tunnel shows the origin's own certificate, so a client that takes one file needs the origins' roots too. */
export function trustOf({ pem, generation }: Roots, upstreamCa: string[]): Trust {
  const all = certificatesIn([pem, ...upstreamCa, ...rootCertificates].join("\n"));
  const certificates = [...new Map(all.map((certificate) => [certificate.fingerprint256, certificate])).values()];
  return {
    ca: pem,
    extra: pem + upstreamCa.join(""),
    bundle: certificates.join(""),
    trustStore: trustStoreOf(certificates),
    generation: `${generation}`,
  };
}
