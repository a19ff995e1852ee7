// What `run` and the first process in the sandbox tell each other. `run` listens only until the command starts.
import type { Endpoint } from "../../lib/endpoint.ts";
import type { HomeFile } from "./containment.ts";

export interface Listener extends Endpoint {
  udp?: boolean;
}

export interface Start {
  type: "start";
  command: string;
  args: string[];
  env: Record<string, string> & { HOME: string };
  files: HomeFile[];
  /** To open in the sandbox's network, and hand out in this order. */
  listeners: Listener[];
}

/** `connection` comes with a socket that was accepted outside, for a published port. */
export type Order = Start | { type: "signal"; signal: NodeJS.Signals } | { type: "connection"; port: number };

/** `listener` comes with its handle. */
export type Report = "ready" | "listener" | "starting";
