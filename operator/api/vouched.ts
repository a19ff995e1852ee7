// Requests whose caller the Kubernetes API server has named.
import type { IncomingMessage } from "node:http";
import type { Caller } from "./caller.ts";

export interface Vouched {
  /** The same for the same caller, and unlike any token. */
  key: string;
  caller(): Promise<Caller | undefined>;
}

export const vouched = new WeakMap<IncomingMessage, Vouched>();
