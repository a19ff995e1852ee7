// What a tunnel carries, judged by how it begins.
import { isIP, type Socket } from "node:net";
import { canonicalHost } from "../../lib/destination/host.ts";
import { firstHandshake, HANDSHAKE_RECORD, namesIn } from "./client-hello.ts";
import { peek } from "./peek.ts";

export type Carried = "tls" | "http/1.1" | "h2" | "other";

// An import would also load Node's WebSocket client, which costs every sidecar 10 MiB.
const { METHODS } = process.getBuiltinModule("node:http");
const HTTP2_PREFACE = "PRI * HTTP/2.0";
const OPENINGS = METHODS.flatMap((method) => [`${method} /`, `${method} http`]).concat("OPTIONS *");

/** Undefined while the bytes could still become HTTP. */
export function recognise(bytes: Buffer): Carried | undefined {
  if (bytes[0] === HANDSHAKE_RECORD) return "tls";
  const start = bytes.toString("latin1", 0, 32);
  if (start.startsWith(HTTP2_PREFACE)) return "h2";
  if (OPENINGS.some((opening) => start.startsWith(opening))) return "http/1.1";
  return [...OPENINGS, HTTP2_PREFACE].some((opening) => opening.startsWith(start)) ? undefined : "other";
}

export function isSameHost(serverName: string, host: string): boolean {
  return canonicalHost(serverName) === host;
}

/** What each server name extension of a ClientHello holds. Undefined if the hello cannot be read. */
export async function serverNames(socket: Socket): Promise<string[] | undefined> {
  const hello = await peek(socket, firstHandshake);
  return Buffer.isBuffer(hello) ? namesIn(hello) : undefined;
}

/** Whether a ClientHello names the tunnel's host, and no other. A tunnel to an address may name none. */
export async function helloNames(socket: Socket, host: string): Promise<boolean> {
  const names = await serverNames(socket);
  if (!names) return false;
  return names.length === 0 ? isIP(host) !== 0 : names.every((name) => isSameHost(name, host));
}
