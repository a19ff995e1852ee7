import { afterAll, beforeAll } from "vitest";
import { localBus } from "../../../../lib/bus/local-bus.ts";
import { openPglite } from "../../../../lib/store/pglite.ts";
import type { Backend } from "./world.ts";

/** One PGlite for the test file. */
export function pgliteBackend() {
  let backend: Backend;
  beforeAll(async () => {
    backend = Array(3).fill({ db: await openPglite(), bus: localBus() });
  });
  afterAll(() => backend[0].db.destroy());
  return () => backend;
}
