// Files in a request. Like the rest of this folder it runs in a browser too, so it has no Buffer.

export interface CarriedFile {
  name: string | null;
  type: string;
  bytes: Uint8Array;
}

/** Opening one of these runs nothing. */
const PASSIVE = /\.(pdf|png|jpe?g|gif|webp|heic|txt|md|json|ics|zip|docx|xlsx|pptx|mp3|mp4)$/i;

/** What is not UTF-8 becomes U+FFFD. */
export const decode = (bytes: Uint8Array): string => new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);

/** Undefined unless the bytes are UTF-8. */
export function textOf(bytes: Uint8Array): string | undefined {
  try {
    return new TextDecoder("utf-8", { ignoreBOM: true, fatal: true }).decode(bytes);
  } catch {
    return undefined;
  }
}

/** Either alphabet. Undefined where decoders differ: some skip what is not base64, or stop at padding. */
export function fromBase64(text: string): Uint8Array | undefined {
  if (/[^\w+/=\r\n-]|=[\r\n]*[^=\r\n]/.test(text)) return undefined;
  const digits = text
    .replace(/[\r\n=]+/g, "")
    .replaceAll("-", "+")
    .replaceAll("_", "/");
  const binary = atob(digits.length % 4 === 1 ? digits.slice(0, -1) : digits);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = binary.charCodeAt(index);
  return bytes;
}

export function describeFile({ name, type, bytes }: CarriedFile): string {
  return `${bytes.length} bytes of ${type || "data"}${name ? `, named ${name}` : ""}`;
}

/** A name that leads to no other folder, and that makes nothing run the file or render it as a page. */
export function safeName({ name, bytes }: CarriedFile): string {
  const plain = (name || "file").slice(-80).replace(/[^\w.-]|^[.-]/g, "_");
  return PASSIVE.test(plain) ? plain : `${plain}.${textOf(bytes) === undefined ? "bin" : "txt"}`;
}
