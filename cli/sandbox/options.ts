// The flags that `init`, `sidecar` and `enter` share.
import { isIP } from "node:net";
import { type Command, InvalidArgumentError } from "commander";
import { canonicalHost } from "../../lib/destination/host.ts";
import type { Endpoint } from "../../lib/endpoint.ts";
import { parseEndpoint, repeated } from "../arguments.ts";

export interface CarryOptions {
  gate: Endpoint[];
  port?: number[];
}

export function parsePort(text: string): number {
  if (text === "53") throw new InvalidArgumentError("Port 53 is DNS, which the sidecar answers itself.");
  if (/^[1-9]\d*$/.test(text) && Number(text) <= 65535) return Number(text);
  throw new InvalidArgumentError("Write a port from 1 to 65535.");
}

/** No name resolves behind the firewall. */
function parseGate(text: string): Endpoint {
  const { host, port } = parseEndpoint(text);
  const address = isIP(host) ? canonicalHost(host) : undefined;
  if (address && port > 0) return { host: address, port };
  throw new InvalidArgumentError("Write an address and a port, such as 10.96.0.5:8080 or [fd00::5]:8080.");
}

export function withPorts(command: Command): Command {
  return command.option("--port <port>", "carry HTTP and TLS here, as on 80 and 443 (repeats)", repeated(parsePort));
}

export function withCarryOptions(command: Command): Command {
  return withPorts(command.requiredOption("--gate <address:port>", "the data plane (repeats)", repeated(parseGate)));
}
