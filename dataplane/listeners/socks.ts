// SOCKS5 (RFC 1928), CONNECT only, with a user name and password (RFC 1929) where the client offers them.
import { createServer, type Server, type Socket } from "node:net";
import ipaddr from "ipaddr.js";
import { canonicalHost } from "../../lib/destination/host.ts";
import { type Client, loginOf, type ProxyLogin } from "../assess/identity.ts";
import { badRequest, type Refusal } from "../exchange/refusal.ts";
import { sayAndClose } from "./closing.ts";
import { peek } from "./peek.ts";
import { openTunnel, SERVER_OPTIONS, type Tunnelling } from "./tunnel.ts";

const VERSION = 5;
const METHOD = { none: 0, password: 2, unacceptable: 0xff };
const ADDRESS = { ipv4: 1, name: 3, ipv6: 4 };
const REPLY = { succeeded: 0, failure: 1, notAllowed: 2, unreachable: 4, refused: 5, badCommand: 7, badAddress: 8 };
const CONNECT = 1;

const reply = (code: number): Buffer => Buffer.from([VERSION, code, 0, ADDRESS.ipv4, 0, 0, 0, 0, 0, 0]);

function replyFor({ code, detail }: Refusal): Buffer {
  if (code === "upstream_error") return reply(detail === "ECONNREFUSED" ? REPLY.refused : REPLY.unreachable);
  return reply(code === "internal_error" ? REPLY.failure : REPLY.notAllowed);
}

/** Takes one message. `lengthOf` gives NaN until enough of it has come to tell. */
async function take(
  socket: Socket,
  lengthOf: (byte: (index: number) => number) => number,
): Promise<Buffer | undefined> {
  const length = await peek(socket, (bytes) => {
    const needed = lengthOf((index) => bytes[index] ?? Number.NaN);
    return bytes.length >= needed ? needed : undefined;
  });
  return length === undefined ? undefined : socket.read(length);
}

/** Returns the last bytes for the client instead, if it cannot go on. A wrong password is refused with the request. */
async function greet(socket: Socket): Promise<ProxyLogin | Buffer> {
  const greeting = await take(socket, (byte) => (byte(0) === VERSION ? 2 + byte(1) : 1));
  const offered = greeting?.subarray(2);
  const method = [METHOD.password, METHOD.none].find((any) => offered?.includes(any));
  if (method === undefined) return Buffer.from([VERSION, METHOD.unacceptable]);
  socket.write(Buffer.from([VERSION, method]));
  if (method === METHOD.none) return {};

  const login = await take(socket, (byte) => 3 + byte(1) + byte(2 + byte(1)));
  if (!login) return Buffer.from([1, 1]);
  socket.write(Buffer.from([1, 0]));
  const split = 2 + login.readUInt8(1);
  return loginOf(login.toString("utf8", 2, split), login.toString("utf8", split + 1));
}

async function serve(tunnelling: Tunnelling, socket: Socket, admitted: Promise<Client>): Promise<void> {
  const client = await admitted;
  const malformed = (last: Buffer): void => {
    tunnelling.records.refused(client, badRequest("bad_socks", "it is not a SOCKS5 CONNECT"));
    sayAndClose(socket, last);
  };
  const login = await greet(socket);
  if (Buffer.isBuffer(login)) return malformed(login);

  const request = await take(
    socket,
    (byte) => 6 + (byte(3) === ADDRESS.name ? 1 + byte(4) : byte(3) === ADDRESS.ipv6 ? 16 : 4),
  );
  if (request?.[0] !== VERSION || request[1] !== CONNECT) return malformed(reply(REPLY.badCommand));
  const type = request.readUInt8(3);
  const address = request.subarray(4, -2);
  const host = canonicalHost(
    type === ADDRESS.name ? address.toString("latin1", 1) : ipaddr.fromByteArray([...address]).toString(),
  );
  const port = request.readUInt16BE(request.length - 2);
  if (host === undefined || port === 0 || !Object.values(ADDRESS).includes(type))
    return malformed(reply(REPLY.badAddress));

  await openTunnel(tunnelling, {
    via: "SOCKS5",
    socket,
    client,
    login,
    endpoint: { host, port },
    accept: () => socket.write(reply(REPLY.succeeded)),
    refuse: (refusal) => sayAndClose(socket, replyFor(refusal)),
  });
}

export function createSocksProxy(tunnelling: Tunnelling, admit: (socket: Socket) => Promise<Client>): Server {
  return createServer(SERVER_OPTIONS, (socket) => void serve(tunnelling, socket, admit(socket)));
}
