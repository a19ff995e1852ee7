// The formats that the schemas name.
import { isIP } from "node:net";

export const FORMATS = {
  ip: (text: string): boolean => isIP(text) !== 0,
  base64(text: string): boolean {
    const unwrapped = text.replace(/[\r\n]/g, "");
    return unwrapped.length % 4 === 0 && /^[A-Za-z0-9+/]*={0,2}$/.test(unwrapped);
  },
};
