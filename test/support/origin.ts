// Stand-in origins on loopback, which keep their own record of what reached them.
import { once } from "node:events";
import { createServer as createHttpServer } from "node:http";
import { createSecureServer } from "node:http2";
import { createServer as createHttpsServer } from "node:https";
import { createServer as createTcpServer } from "node:net";
import { createServer as createTlsServer } from "node:tls";
import { onTestFinished } from "vitest";
import { createDialer } from "../../dataplane/relay/dial.ts";
import { pairs } from "../../lib/http/headers.ts";
import { createAuthority, issueLeaf, loadAuthority } from "../../lib/pki/authority.ts";

/** The CA of the origins, which is not the gate's. */
export const originAuthority = await loadAuthority(await createAuthority());

/** Trusts them. There is one for all tests, because reading the public roots is half the work of starting a gate. */
export const originDialer = createDialer([originAuthority.certificate]);

export const ORIGIN_NAMES = [
  ...["api.shop.test", "mcp.crm.test", "api.llm.test", "a.test", "b.test", "git.test", "registry.test"],
  ...["localhost", "127.0.0.1", "::1"],
];
export const originLeaf = await issueLeaf(originAuthority, ORIGIN_NAMES);

/** Listens on a free loopback port until the test ends. */
export async function serve(server, host = "127.0.0.1") {
  const sockets = new Set();
  const origin = { server, port: 0, connections: 0, sockets, requests: [] };
  server.on("connection", (socket) => {
    origin.connections++;
    sockets.add(socket.on("error", () => {}).once("close", () => sockets.delete(socket)));
  });
  await once(server.listen(0, host), "listening");
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return Object.assign(origin, { port: server.address().port });
}

const SERVERS = {
  http: (options) => createHttpServer(options),
  https: (options) => createHttpsServer({ ...originLeaf, ...options }),
  /** HTTP/2 and HTTP/1.1, as most real origins. */
  both: (options) => createSecureServer({ ...originLeaf, allowHTTP1: true, ...options }),
  h2: (options) => createSecureServer({ ...originLeaf, ...options }),
};

/**
 * An origin that reads each request whole, records it, and then calls `answer`. With `streaming`, `answer` is called
 * at once and reads the body itself.
 */
export async function startOrigin(answer = (_seen, response) => response.end("ok"), options = {}) {
  const { protocol = "both", streaming = false, host, ...rest } = options;
  const origin = await serve(SERVERS[protocol]({ maxHeaderSize: 128 * 1024, ...rest }), host);
  origin.server.on("request", async (request, response) => {
    const { method, url, headers, httpVersion } = request;
    const seen = { method, url, headers, httpVersion, raw: pairs(request.rawHeaders), request };
    request.on("error", () => {});
    if (!streaming) {
      const chunks = [];
      request.on("data", (chunk) => chunks.push(chunk));
      await new Promise((resolve) => request.once("end", resolve));
      if (request.aborted) return;
      Object.assign(seen, { body: Buffer.concat(chunks), trailers: pairs(request.rawTrailers) });
    }
    origin.requests.push(seen);
    answer(seen, response);
  });
  return origin;
}

/** An origin that speaks whatever the test writes. */
export function startRawOrigin(onSocket, { tls = false } = {}) {
  const handle = (socket) => onSocket(socket.on("error", () => {}));
  return serve(tls ? createTlsServer(originLeaf, handle) : createTcpServer({ allowHalfOpen: true }, handle));
}
