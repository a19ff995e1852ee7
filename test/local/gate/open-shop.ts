// The shop with everything allowed, as the tests of the relay reach it.
import { openHttp2, openTls, start } from "../../support/client.ts";
import { openShop, startGate } from "../../support/gate.ts";

export const HOST = "api.shop.test";
export const SHOP = `https://${HOST}`;
export const gateFor = (origin, resources = openShop()) => startGate(resources, { origins: { [HOST]: origin } });

/** Starts a request in either version, and gives the same handles for both. */
export async function begin(gate, h2, { method = "GET", path = "/", headers = {} } = {}) {
  if (!h2) {
    const socket = await openTls(gate, HOST);
    const { request, response } = start(socket, { method, path, host: HOST, headers });
    request.flushHeaders();
    if (method === "GET") request.end();
    return {
      sink: request,
      leave: () => socket.destroy(),
      response: response.then((body) => ({ status: body.statusCode, body })),
    };
  }
  const leaving = new AbortController();
  const stream = (await openHttp2(gate, HOST))
    .request({ ":method": method, ":path": path, ...headers }, { signal: leaving.signal, endStream: method === "GET" })
    .on("error", () => {});
  const response = new Promise((resolve) =>
    stream.once("response", (head) => resolve({ status: head[":status"], body: stream })),
  );
  return { sink: stream, leave: () => leaving.abort(), response };
}
