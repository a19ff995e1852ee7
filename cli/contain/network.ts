// The sandbox's network is a loopback and nothing else. These listeners on it are its only way out.
import type { Socket as UdpSocket } from "node:dgram";
import { once } from "node:events";
import { connect, createServer, type Server, type Socket } from "node:net";
import { join } from "../../dataplane/body/streams.ts";
import { carry } from "../../dataplane/sidecar/carry.ts";
import { serveDatagrams, serveStream } from "../../dataplane/sidecar/dns.ts";
import type { Endpoint } from "../../lib/endpoint.ts";
import type { Log } from "../../lib/log.ts";
import { carriedPorts } from "../../lib/sandbox/wiring.ts";
import type { GateAccess } from "./containment.ts";
import type { Listener } from "./messages.ts";

export const LOOPBACK = "127.0.0.1";
/** Every name resolves to this. With no right to set a route, it has to be an address of the loopback. */
const STAND_IN = "127.84.71.1";

export interface Service {
  listener: Listener;
  serve(handle: Server | UdpSocket): void;
}

const ignore = (): void => {};

/** The connections end with the listener. */
function tcp(listener: Endpoint, serve: (socket: Socket) => unknown, ended: AbortSignal): Service {
  return {
    listener,
    serve(handle) {
      const open = new Set<Socket>();
      const server = Object.assign(handle as Server, { allowHalfOpen: true }).on("error", ignore);
      server.on("connection", (socket) => {
        open.add(socket.on("error", ignore).on("close", () => open.delete(socket)));
        serve(socket.setNoDelay());
      });
      ended.addEventListener("abort", () => {
        server.close();
        for (const socket of open) socket.destroy();
      });
    },
  };
}

export function services(gate: GateAccess, log: Log, ended: AbortSignal): Service[] {
  const relayed = (to: Endpoint): Service =>
    tcp(
      { host: LOOPBACK, port: to.port },
      (client) => join(client, connect({ ...to, allowHalfOpen: true, noDelay: true }), (socket) => socket.destroy()),
      ended,
    );
  const carried = (host: string, port: number): Service =>
    tcp(
      { host, port },
      async (client) => {
        const failure = await carry(client, port, [gate.door]);
        // The gate logs its own refusals.
        if (failure && !failure.host)
          log.warn(
            { event: "not_carried", port, ...failure },
            `A connection to port ${port} named no host, and was closed.`,
          );
      },
      ended,
    );
  const urls = [...gate.apps, ...gate.registries];
  const ports = carriedPorts([...gate.ports, ...[...urls, ...gate.internal].map(({ port }) => port)]);
  // A server on the user's loopback that the manifests name keeps its address.
  const local = new Set(
    [...urls, ...gate.internal].filter(({ host }) => [LOOPBACK, "localhost"].includes(host)).map(({ port }) => port),
  );
  const dns = { host: LOOPBACK, port: 53 };
  return [
    ...[gate.proxy, gate.door, gate.socks ?? []].flat().map(relayed),
    ...ports.map(({ port }) => carried(STAND_IN, port)),
    ...[...local].map((port) => carried(LOOPBACK, port)),
    tcp(dns, (socket) => serveStream(socket, "IPv4", STAND_IN), ended),
    {
      listener: { ...dns, udp: true },
      serve(handle) {
        serveDatagrams((handle as UdpSocket).on("error", ignore), "IPv4", STAND_IN);
        ended.addEventListener("abort", () => handle.close());
      },
    },
  ];
}

/** Listens on the user's loopback. Nothing is read from a connection before `pass` has it. */
export async function publish(port: number, pass: (socket: Socket) => void, ended: AbortSignal): Promise<void> {
  const server = createServer({ pauseOnConnect: true }, (socket) => pass(socket.on("error", ignore)));
  await once(server.listen({ host: LOOPBACK, port, signal: ended }), "listening").catch(({ code }) => {
    throw new Error(`cannot publish port ${port}: ${code === "EADDRINUSE" ? "it is in use" : code}`);
  });
  server.on("error", ignore);
}
