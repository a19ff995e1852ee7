export function pktLine(content: string | Buffer): Buffer {
  const bytes = Buffer.from(content);
  return Buffer.concat([Buffer.from((bytes.length + 4).toString(16).padStart(4, "0")), bytes]);
}

/** In a command, this id stands for a ref that does not exist. */
export const isZeroId = (id = ""): boolean => /^0+$/.test(id);
