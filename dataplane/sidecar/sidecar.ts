// The listeners that the firewall redirects to. They are on loopback, or a neighbour could borrow the sandbox's identity.
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer, type Socket } from "node:net";
import { networkInterfaces } from "node:os";
import { setTimeout as delay } from "node:timers/promises";
import type { Endpoint } from "../../lib/endpoint.ts";
import { carriedPorts, SIDECAR_PORTS } from "../../lib/sandbox/wiring.ts";
import { carry } from "./carry.ts";
import { type Family, serveDatagrams, serveStream } from "./dns.ts";

export interface SidecarOptions {
  gates: Endpoint[];
  ports: number[];
  log(line: object): void;
}

export interface Sidecar {
  /** Resolves when no connection is open, or after `graceMs`. New ones are still carried. */
  quiet(graceMs: number): Promise<void>;
}

const QUIET_POLL_MS = 20;
const ignore = (): void => {};

export async function startSidecar({ gates, ports, log }: SidecarOptions): Promise<Sidecar> {
  const own = Object.values(networkInterfaces()).flatMap((entries) => entries ?? []);
  // A stand-in address needs a route, although no packet takes it.
  const family: Family = own.some(({ family, internal }) => family === "IPv4" && !internal) ? "IPv4" : "IPv6";
  const loopbacks = own.some(({ address }) => address === "::1") ? ["127.0.0.1", "::1"] : ["127.0.0.1"];
  let open = 0;

  async function listen(place: { host?: string; port: number }, serve: (socket: Socket) => unknown): Promise<void> {
    const server = createServer({ allowHalfOpen: true, noDelay: true }, (socket) => serve(socket.on("error", ignore)));
    await once(server.listen(place), "listening");
    server.on("error", ({ code }: NodeJS.ErrnoException) => log({ event: "accept_failed", code }));
  }

  for (const host of loopbacks) {
    const udp = createSocket(host === "::1" ? "udp6" : "udp4");
    serveDatagrams(udp, family);
    await once(udp.bind(SIDECAR_PORTS.dns, host), "listening");
    await listen({ host, port: SIDECAR_PORTS.dns }, (socket) => serveStream(socket, family));
    for (const { port, carrier } of carriedPorts(ports)) {
      await listen({ host, port: carrier }, async (socket) => {
        open++;
        const failure = await carry(socket, port, gates);
        open--;
        if (failure) log({ event: "not_carried", port, ...failure });
      });
    }
  }
  // Last, since it is the sign that the others are open.
  await listen({ port: SIDECAR_PORTS.health }, (socket) => socket.destroy());

  return {
    async quiet(graceMs) {
      const deadline = performance.now() + graceMs;
      do await delay(QUIET_POLL_MS);
      while (open > 0 && performance.now() < deadline);
    },
  };
}
