import type { Endpoint } from "../endpoint.ts";

/** A --connect-to rule. An absent `host` or `port` matches any; an absent `toHost` or `toPort` changes nothing. */
export interface ConnectTo {
  host?: string;
  port?: number;
  toHost?: string;
  toPort?: number;
}

/** Where the first matching rule sends a connection. `named` says that the rule gave the address itself. */
export function follow(connectTo: ConnectTo[], { host, port }: Endpoint): Endpoint & { named: boolean } {
  const rule = connectTo.find((rule) => (rule.host ?? host) === host && (rule.port ?? port) === port);
  return { host: rule?.toHost ?? host, port: rule?.toPort ?? port, named: rule?.toHost !== undefined };
}
