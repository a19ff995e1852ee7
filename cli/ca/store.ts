import { existsSync } from "node:fs";
import { join } from "node:path";
import { ROOTS_FILE, type RootSource, type Roots } from "../../lib/pki/roots.ts";
import { StateFolder } from "../state/state.ts";

/** Where a gate keeps its CA. */
export interface CaStore {
  read(): Promise<Roots>;
  /** No other writer comes between the read and the write. Where a first CA can be made here, it is from `first`. */
  change(make: (roots: Roots) => Promise<Roots>, first: RootSource): Promise<Roots>;
  /** The CA label of each running sandbox. */
  sandboxes?(): Promise<string[]>;
}

export function localCa(folder: string): CaStore {
  const exists = existsSync(join(folder, ROOTS_FILE));
  const absent = new Error(
    `${folder} holds no CA. \`tidegate up\` makes one; for another gate, pass --state or --cluster.`,
  );
  return {
    read: () => (exists ? new StateFolder(folder).authority() : Promise.reject(absent)),
    async change(make, first) {
      if (exists) return new StateFolder(folder).changeAuthority(make);
      // A plain rotation in the wrong folder must not look like one that worked.
      if (!first.brought && !first.keyType) throw absent;
      return new StateFolder(folder).authority(first);
    },
  };
}
