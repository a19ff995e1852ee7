import type { Server, Socket } from "node:net";

/**
 * @limit api :: Connections on which no known caller is being served :: {SPARE_CONNECTIONS} :: The oldest closes, as
 * does any that pipelines requests
 */
export const SPARE_CONNECTIONS = 2048;

/** Under TLS a request's socket is not the one that was accepted, but it has the same peer. */
const peerOf = ({ remoteAddress, remotePort }: Socket): string => `${remoteAddress} ${remotePort}`;

/**
 * Bounds the connections on which no known caller is being served, by closing the oldest. Refusing the newest would
 * let a stranger lock everyone out. Returns the function that marks a connection as in use, which returns its undoing.
 */
export function boundConnections(server: Server): (socket: Socket) => () => void {
  const open = new Map<string, Socket>();
  const spare = new Set<Socket>();

  function setAside(socket: Socket): void {
    if (!socket.destroyed) spare.add(socket);
    const [oldest] = spare.size > SPARE_CONNECTIONS ? spare : [];
    if (oldest) spare.delete(oldest.destroy());
  }

  server.on("connection", (socket: Socket) => {
    const peer = peerOf(socket);
    open.set(peer, socket);
    socket.once("close", () => {
      spare.delete(socket);
      if (open.get(peer) === socket) open.delete(peer);
    });
    setAside(socket);
  });

  return (socket) => {
    const accepted = open.get(peerOf(socket)) ?? socket;
    spare.delete(accepted);
    return () => setAside(accepted);
  };
}
