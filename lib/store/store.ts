import type { Bus } from "../bus/bus.ts";
import type { Log } from "../log.ts";
import type { Database } from "./database.ts";
import type { Keyring } from "./keyring.ts";

/** The state that the operator and the data plane share. The database is the truth; the bus only saves time. */
export interface Store {
  db: Database;
  keyring: Keyring;
  bus: Bus;
  log: Log;
}
