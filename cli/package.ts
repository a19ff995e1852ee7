import { createRequire } from "node:module";

/** Not an import, or tsc would copy package.json into dist/, where it would hide the real one's "#" names. */
export const PACKAGE: { version: string; description: string } = createRequire(import.meta.url)("#package");
