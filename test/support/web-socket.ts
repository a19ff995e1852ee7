// The `ws` library's client and server, on the two sides of the gate.
import { once } from "node:events";
import { WebSocket, WebSocketServer } from "ws";
import { dial, secure, tunnel } from "./client.ts";

/** Makes an origin accept every handshake. It records each message, and then calls `answer`. */
export function echoing(origin, answer = (data, peer, binary) => peer.send(data, { binary }), options = {}) {
  Object.assign(origin, { messages: [], peers: [] });
  new WebSocketServer({ server: origin.server, perMessageDeflate: { threshold: 0 }, ...options })
    .on("error", () => {})
    .on("connection", (peer, request) => {
      origin.peers.push(Object.assign(peer, { request }));
      peer.on("error", () => {});
      peer.on("message", (data, binary) => {
        origin.messages.push(`${data}`);
        answer(data, peer, binary);
      });
    });
  return origin;
}

/** Gives each message in turn as text, and after the last one the close code and reason. */
function inbox(client) {
  const arrived = [];
  client.on("message", (data) => arrived.push(`${data}`) && client.emit("news"));
  const closing = new Promise((resolve) =>
    client.on("close", (code, reason) => resolve({ code, reason: `${reason}` })),
  );
  let closed = false;
  void closing.then(() => {
    closed = true;
    client.emit("news");
  });
  return async () => {
    while (arrived.length === 0 && !closed) await once(client, "news");
    return arrived.shift() ?? closing;
  };
}

/** `echoes` says whether the socket still carries messages. A refusal has its code in `error`. */
export async function openWebSocket(gate, url, { protocols = [], ...options } = {}) {
  const { protocol, hostname } = new URL(url);
  const opened = protocol === "https:" && (await tunnel(gate, `${hostname}:443`));
  if (opened && opened.status !== 200) return opened;
  const socket = opened ? await secure(opened.socket, hostname) : await dial(gate.port);
  const finishRequest = (request) => Object.assign(request, !opened && { path: url }).end();
  const client = new WebSocket(url, protocols, { createConnection: () => socket, finishRequest, ...options });
  const next = inbox(client);
  const head = await new Promise((resolve, reject) => {
    client.on("open", () => resolve({ status: 101 })).on("error", reject);
    client.on("unexpected-response", async (_, response) => {
      const text = Buffer.concat(await response.toArray()).toString();
      resolve({ status: response.statusCode, error: response.headers["x-tidegate-error"], text });
    });
  });
  /** Sends a message, and gives what comes next. */
  const ask = (message) => {
    client.send(typeof message === "string" || Buffer.isBuffer(message) ? message : JSON.stringify(message), () => {});
    return next();
  };
  return { ...head, client, socket, signer: socket.signer, next, ask, echoes: async () => (await ask("{}")) === "{}" };
}
