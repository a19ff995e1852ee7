import { createHash, X509Certificate } from "node:crypto";
import type { Roots } from "../../../lib/pki/roots.ts";

/**
 * Chromium reads no CA variable, but on Linux it adds CHROME_EXTRA_FLAGS to its command line. The flag works only
 * with --user-data-dir, which automation always sets, so the user's everyday profile never trusts the gate.
 */
export function chromiumEnvironment(inherited: NodeJS.ProcessEnv, roots: Roots): Record<string, string> {
  // The flag accepts any chain that merely holds the key, so it must not name a CA whose certificate others have.
  const own = roots.all.filter(({ brought }) => !brought);
  if (own.length === 0) return {};
  const hashes = own.map(({ certificate }) => {
    const key = new X509Certificate(certificate).publicKey.export({ type: "spki", format: "der" });
    return createHash("sha256").update(key).digest("base64");
  });
  const flags = `${inherited.CHROME_EXTRA_FLAGS ?? ""} --ignore-certificate-errors-spki-list=${hashes.join()}`;
  return { CHROME_EXTRA_FLAGS: flags.trim() };
}
