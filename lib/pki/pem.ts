import { X509Certificate } from "node:crypto";

/** Every certificate in a text. Throws on one that is cut short, which Node would skip in silence. */
export function certificatesIn(text: string): X509Certificate[] {
  const blocks = text.match(/-----BEGIN CERTIFICATE-----[^-]*(-----END CERTIFICATE-----)?/g) ?? [];
  return blocks.map((block) => new X509Certificate(block));
}
