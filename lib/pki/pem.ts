import { X509Certificate } from "node:crypto";

export const blocksIn = (text: string): string[] =>
  text.match(/-----BEGIN CERTIFICATE-----[^-]*(-----END CERTIFICATE-----)?/g) ?? [];

/** Every certificate in a text. Throws on one that is cut short, which Node would skip in silence. */
export const certificatesIn = (text: string): X509Certificate[] =>
  blocksIn(text).map((block) => new X509Certificate(block));
