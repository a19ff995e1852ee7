// The HTTP proxy's port.
import { createServer, type Server, type Socket } from "node:net";
import { parseAuthority } from "../../lib/destination/host.ts";
import { valuesOf } from "../../lib/http/headers.ts";
import { type Client, readLogin } from "../assess/identity.ts";
import { badRequest } from "../exchange/refusal.ts";
import type { RequestStart } from "../http1/head.ts";
import { Http1Connection } from "./http1-connection.ts";
import { refuseAndClose } from "./http1-response.ts";
import { openTunnel, SERVER_OPTIONS, type Tunnelling } from "./tunnel.ts";

const BAD_HOST = badRequest("bad_host", "CONNECT needs a valid HOST:PORT");

function connect(tunnelling: Tunnelling, client: Client, { target, headers }: RequestStart, socket: Socket): void {
  const endpoint = parseAuthority(target);
  if (!endpoint) {
    tunnelling.records.refused(client, BAD_HOST, undefined, "CONNECT");
    refuseAndClose(socket, BAD_HOST);
    return;
  }
  void openTunnel(tunnelling, {
    via: "CONNECT",
    socket,
    client,
    endpoint,
    userAgent: valuesOf(headers, "user-agent")[0],
    login: readLogin(headers),
    accept: () => socket.write("HTTP/1.1 200 Connection established\r\n\r\n"),
    refuse: (refusal) => refuseAndClose(socket, refusal),
  });
}

export function createHttpProxy(tunnelling: Tunnelling, admit: (socket: Socket) => Promise<Client>): Server {
  return createServer(SERVER_OPTIONS, async (socket) => {
    const client = await admit(socket);
    new Http1Connection(tunnelling, { client }, socket, (request) => connect(tunnelling, client, request, socket));
  });
}
