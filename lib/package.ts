// Tidegate's own files. The build moves code between files, so nothing is found by its importer's place.
import { createRequire } from "node:module";
import { dirname, join } from "node:path";

const require = createRequire(import.meta.url);

export const PACKAGE: { version: string; description: string } = require("#package");

/** The file behind one of the names under `imports` in package.json. */
export const namedFile = (name: string): string => require.resolve(name);

export const requireNamed = <Exports>(name: string): Exports => require(name);

export const packageFile = (path: string): string => join(dirname(namedFile("#package")), path);
