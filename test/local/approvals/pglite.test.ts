import { pgliteBackend } from "./suite/pglite.ts";
import { storeSuite } from "./suite/suite.ts";

storeSuite(pgliteBackend());
