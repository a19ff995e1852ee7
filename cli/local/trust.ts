import { X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { rootCertificates } from "node:tls";
import type { StateFolder } from "./state.ts";

export interface TrustFiles {
  caFile: string;
  bundleFile: string;
}

/** Node skips a certificate that it cannot read, which would show only later, as an untrusted origin. */
export function readUpstreamCa(file: string): string[] {
  try {
    const blocks = readFileSync(file, "utf8").match(/-----BEGIN CERTIFICATE-----[^-]*(-----END CERTIFICATE-----)?/g);
    if (!blocks) throw new Error("it holds no PEM certificate");
    return blocks.map((block) => new X509Certificate(block).toString());
  } catch (error) {
    throw new Error(`cannot read --upstream-ca ${file}: ${(error as Error).message}`);
  }
}

/** The bundle has the origins' roots too, because a spliced tunnel shows the origin's own certificate. */
export function writeTrust(folder: StateFolder, certificate: string, upstreamCa: string[]): TrustFiles {
  const bundle = [certificate, ...upstreamCa, ...rootCertificates].map((pem) => `${pem.trim()}\n`).join("");
  return {
    caFile: folder.write("ca.pem", certificate, 0o644),
    bundleFile: folder.write("ca-bundle.pem", bundle, 0o644),
  };
}
