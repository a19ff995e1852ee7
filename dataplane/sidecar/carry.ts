// Takes one redirected connection to the gate, as a client that knows the proxy would have.
import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { canonicalHost, parseAuthority } from "../../lib/destination/host.ts";
import { type Endpoint, formatEndpoint } from "../../lib/endpoint.ts";
import { collector } from "../body/spent-buffers.ts";
import { join } from "../body/streams.ts";
import { recognise, serverNames } from "../listeners/first-bytes.ts";
import { peek } from "../listeners/peek.ts";

/** Why a connection was not carried. Its client sees little of that, so the sidecar logs it. */
export interface Failure {
  reason: string;
  host?: string;
}

const MAX_HEAD_BYTES = 64 * 1024;
const LINGER_MS = 2000;
const COLLECT_EVERY_BYTES = 1024 * 1024;
const ALERTS = { accessDenied: 49, internalError: 80, unrecognizedName: 112 };

const noteRead = collector(COLLECT_EVERY_BYTES);
const alert = (description: number): Buffer => Buffer.from([21, 3, 3, 0, 2, 2, description]);

function refusal(status: string, error: string, message: string): string {
  const body = JSON.stringify({ error, message });
  const headers = `X-Tidegate-Error: ${error}\r\nContent-Type: application/json\r\nContent-Length: ${body.length}`;
  return `HTTP/1.1 ${status}\r\n${headers}\r\nConnection: close\r\n\r\n${body}`;
}

/** Closing at once with unread input would reset the connection, and the client could lose the last bytes. */
function turnAway(client: Socket, lastBytes: Buffer | string, failure: Failure): Failure {
  client.end(lastBytes).resume();
  setTimeout(() => client.destroy(), LINGER_MS).unref();
  return failure;
}

/** Consumes an HTTP/1 head, and gives it without the empty line. */
export async function readHead(socket: Socket): Promise<string | undefined> {
  const length = await peek(socket, (bytes) => {
    const end = bytes.indexOf("\r\n\r\n");
    if (end >= 0) return end + 4;
    return bytes.length > MAX_HEAD_BYTES ? 0 : undefined;
  });
  return length ? (socket.read(length) as Buffer).toString("latin1", 0, length - 2) : undefined;
}

/** Has the gate close the connection after this request, so that nobody here has to find where its body ends. */
export function closeAfter(head: string): string {
  return /^upgrade:\s*websocket/im.test(head) ? head : `${head}Connection: close\r\n`;
}

async function dial(gates: Endpoint[]): Promise<Socket | undefined> {
  for (const { host, port } of gates) {
    const gate = connect({ host, port, allowHalfOpen: true, noDelay: true, keepAlive: true }).on("error", () => {});
    if (await once(gate, "connect").catch(() => false)) return gate;
  }
  return undefined;
}

async function splice(client: Socket, gate: Socket): Promise<undefined> {
  for (const socket of [client, gate]) socket.on("data", noteRead);
  // A reset that follows a half-close fails, and a cut must still look like one.
  await join(client, gate, (socket) =>
    socket.writableEnded ? socket.destroy() : (socket as Socket).resetAndDestroy(),
  );
}

async function carryTls(client: Socket, port: number, gates: Endpoint[]): Promise<Failure | undefined> {
  const [name] = (await serverNames(client)) ?? [];
  const host = typeof name === "string" ? canonicalHost(name) : undefined;
  if (!host) return turnAway(client, alert(ALERTS.unrecognizedName), { reason: "no_server_name" });
  const gate = await dial(gates);
  if (!gate) return turnAway(client, alert(ALERTS.internalError), { reason: "gate_unreachable", host });

  const target = formatEndpoint({ host, port });
  gate.write(`CONNECT ${target} HTTP/1.1\r\nHost: ${target}\r\n\r\n`);
  const head = (await readHead(gate)) ?? "";
  if (head.startsWith("HTTP/1.1 200 ")) return splice(client, gate);
  gate.destroy();
  const reason = /^x-tidegate-error: *(\w+)/im.exec(head)?.[1] ?? "gate_unreachable";
  const description = head.startsWith("HTTP/1.1 4") ? ALERTS.accessDenied : ALERTS.internalError;
  return turnAway(client, alert(description), { reason, host });
}

/** Not through a tunnel, which a rule with `methods` would refuse. */
async function carryHttp(client: Socket, port: number, gates: Endpoint[]): Promise<Failure | undefined> {
  const head = (await readHead(client)) ?? "";
  const host = parseAuthority(/^host:[ \t]*(\S+)/im.exec(head)?.[1] ?? "", port)?.host;
  if (!host) {
    const message = "Tidegate cannot tell where this request goes: it needs a valid Host, in headers of up to 64 KiB.";
    return turnAway(client, refusal("400 Bad Request", "bad_request", message), { reason: "no_host" });
  }
  const gate = await dial(gates);
  if (!gate) {
    const response = refusal(
      "503 Service Unavailable",
      "internal_error",
      "Tidegate is unreachable. Retry in a moment.",
    );
    return turnAway(client, response, { reason: "gate_unreachable", host });
  }
  const absolute = head.replace(/^(\S+) \//, `$1 http://${formatEndpoint({ host, port })}/`);
  gate.write(`${closeAfter(absolute)}\r\n`, "latin1");
  return splice(client, gate);
}

/** `port` is the one that the client asked for. Node cannot read the address, so the client's bytes name the host. */
export async function carry(client: Socket, port: number, gates: Endpoint[]): Promise<Failure | undefined> {
  const carried = await peek(client, recognise);
  if (carried === "tls") return carryTls(client, port, gates);
  if (carried === "http/1.1") return carryHttp(client, port, gates);
  client.destroy();
  return carried && { reason: "not_tls_or_http1" };
}
