import { pgliteBackend } from "./suite/pglite.ts";
import { storeSuite } from "./suite/suite.ts";

// PGlite has one connection, so its queries take turns however many race.
storeSuite(pgliteBackend(), 0.25);
