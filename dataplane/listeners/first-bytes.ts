// What a tunnel carries, judged by how it begins.
import { isIP, type Socket } from "node:net";
import { Readable } from "node:stream";
import { readTlsClientHello } from "read-tls-client-hello";
import { canonicalHost } from "../../lib/destination/host.ts";
import { peek } from "./peek.ts";

export type Carried = "tls" | "http/1.1" | "h2" | "other";

// An import would also load Node's WebSocket client, which costs every sidecar 10 MiB.
const { METHODS } = process.getBuiltinModule("node:http");
const HANDSHAKE_RECORD = 22;
const SERVER_NAME_EXTENSION = 0;
const MAX_HELLO_BYTES = 32 * 1024;
const HTTP2_PREFACE = "PRI * HTTP/2.0";

/** Undefined while the bytes could still become HTTP. */
export function recognise(bytes: Buffer): Carried | undefined {
  if (bytes[0] === HANDSHAKE_RECORD) return "tls";
  const start = bytes.toString("latin1", 0, 32);
  if (start.startsWith(HTTP2_PREFACE)) return "h2";
  const openings = METHODS.flatMap((method) => [`${method} /`, `${method} http`]).concat("OPTIONS *");
  if (openings.some((opening) => start.startsWith(opening))) return "http/1.1";
  return [...openings, HTTP2_PREFACE].some((opening) => opening.startsWith(start)) ? undefined : "other";
}

/** The ClientHello as one record, which is all that the library reads. A client may spread it over several. */
function helloRecord(bytes: Buffer): Buffer | "broken" | undefined {
  const fragments: Buffer[] = [];
  for (let at = 0; at + 5 <= bytes.length; at += 5 + bytes.readUInt16BE(at + 3)) {
    if (bytes[at] !== HANDSHAKE_RECORD || fragments.length > 64) return "broken";
    fragments.push(bytes.subarray(at + 5, at + 5 + bytes.readUInt16BE(at + 3)));
    const message = Buffer.concat(fragments);
    const length = message.length < 4 ? undefined : 4 + message.readUIntBE(1, 3);
    if (length !== undefined && length > MAX_HELLO_BYTES) return "broken";
    if (length !== undefined && message.length >= length) {
      return Buffer.concat([
        bytes.subarray(0, 3),
        Buffer.from([length >> 8, length & 0xff]),
        message.subarray(0, length),
      ]);
    }
  }
  return undefined;
}

export function isSameHost(serverName: string, host: string): boolean {
  return canonicalHost(serverName) === host;
}

/** What each server name extension of a ClientHello holds. Undefined if the hello cannot be read. */
export async function serverNames(socket: Socket): Promise<unknown[] | undefined> {
  const record = await peek(socket, helloRecord);
  if (!Buffer.isBuffer(record)) return undefined;
  const hello = await readTlsClientHello(Readable.from([record], { objectMode: false })).catch(() => undefined);
  return hello?.extensions.filter(({ id }) => id === SERVER_NAME_EXTENSION).map(({ data }) => data?.serverName);
}

/** Whether a ClientHello names the tunnel's host, and no other. A tunnel to an address may name none. */
export async function helloNames(socket: Socket, host: string): Promise<boolean> {
  const names = await serverNames(socket);
  if (!names) return false;
  return names.length === 0
    ? isIP(host) !== 0
    : names.every((name) => typeof name === "string" && isSameHost(name, host));
}
