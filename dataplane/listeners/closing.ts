// The two ways in which the gate ends a client's connection early.
import { Socket } from "node:net";
import type { Duplex } from "node:stream";
import { TLSSocket } from "node:tls";

const LINGER_MS = 2000;

/** Ends a connection so that the other side cannot take it for a clean close. */
export function abort(socket: Duplex): void {
  // A reset fails while the socket's FIN is on its way out, and Node then never closes the descriptor.
  const finishing = socket.writableEnded && socket.writableLength === 0;
  if (!(socket instanceof Socket) || socket instanceof TLSSocket || finishing) socket.destroy();
  else socket.resetAndDestroy();
}

/** Sends last bytes. Closing at once with unread input would reset the connection, and the client could lose them. */
export function sayAndClose(socket: Duplex, bytes?: Buffer): void {
  socket.end(bytes);
  socket.resume();
  const timer = setTimeout(() => socket.destroy(), LINGER_MS).unref();
  socket.once("close", () => clearTimeout(timer));
}
