// A WebSocket as far as the gate sees one: a handshake, and then bytes.
import { dial, readUntil, secure, tunnel } from "./client.ts";

/** Makes an origin accept every handshake, and echo what follows. */
export function echoing(origin) {
  origin.server.on("upgrade", (_request, socket) => {
    socket.write("HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n");
    socket.pipe(socket);
  });
  return origin;
}

/** `echoes` says whether the socket still carries bytes. A refusal has its code in `error`. */
export async function openWebSocket(gate, url) {
  const { protocol, hostname, pathname, search } = new URL(url);
  const opened = protocol === "https:" && (await tunnel(gate, `${hostname}:443`));
  if (opened && opened.status !== 200) return opened;
  const socket = opened ? await secure(opened.socket, hostname) : await dial(gate.port);
  const upgrade = "Upgrade: websocket\r\nConnection: Upgrade";
  socket.write(`GET ${opened ? pathname + search : url} HTTP/1.1\r\nHost: ${hostname}\r\n${upgrade}\r\n\r\n`);
  const text = await readUntil(socket, /\r\n\r\n/);
  return {
    socket,
    signer: socket.signer,
    status: Number(text.slice(9, 12)),
    error: /x-tidegate-error: (\w+)/i.exec(text)?.[1],
    echoes: async () => !socket.destroyed && socket.write("ping") && (await readUntil(socket, /ping/)) === "ping",
  };
}
