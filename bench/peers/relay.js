// The least that a proxy on Node's own TLS and HTTP can do: end TLS, add one header and pass the bytes on.
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createSecureContext, TLSSocket } from "node:tls";

// Version 8 needs Node 22, and on Node 24 version 7 is much slower.
const { Agent } = await import(Number.parseInt(process.versions.node, 10) < 22 ? "undici-7" : "undici-8");
const { port, cert, key, originCa, authorization } = JSON.parse(process.argv[2]);
const secureContext = createSecureContext({ cert: readFileSync(cert), key: readFileSync(key) });
const trust = createSecureContext({ ca: readFileSync(originCa) });
const origins = new Agent({ allowH2: false, connect: { secureContext: trust } });

const inner = createServer((request, response) => {
  const { method, url: path, headers } = request;
  headers.authorization = authorization;
  headers.connection = undefined;
  origins.dispatch(
    { origin: `https://${headers.host}`, method, path, headers, body: method === "GET" ? null : request },
    {
      onRequestStart() {},
      onResponseStart(_, status, { connection: _hop, ...fields }) {
        response.writeHead(status, fields);
      },
      onResponseData(controller, chunk) {
        if (response.write(chunk)) return;
        controller.pause();
        response.once("drain", () => controller.resume());
      },
      onResponseEnd: () => response.end(),
      onResponseError: () => response.destroy(),
    },
  );
});

createServer()
  .on("connect", (_, socket) => {
    socket.on("error", () => {}).write("HTTP/1.1 200 OK\r\n\r\n");
    inner.emit("connection", new TLSSocket(socket, { isServer: true, secureContext }));
  })
  .listen(port, "127.0.0.1");
