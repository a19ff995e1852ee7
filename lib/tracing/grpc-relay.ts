// gRPC's client takes no socket from anyone else. So it calls this relay on loopback, which leads only to the collector.
import { once } from "node:events";
import { connect, constants, createServer, type IncomingHttpHeaders, type ServerHttp2Stream } from "node:http2";
import type { AddressInfo, Socket } from "node:net";

function forward(call: ServerHttp2Stream, headers: IncomingHttpHeaders, url: URL, socket: Socket): void {
  const fail = (): void => call.close(constants.NGHTTP2_REFUSED_STREAM);
  const session = connect(url.origin, { createConnection: () => socket }).on("error", fail);
  call.on("close", () => session.destroy());
  const sent = session.request({ ...headers, ":authority": url.host, ":scheme": url.protocol.slice(0, -1) });
  let trailers = {};
  sent.on("error", fail).on("trailers", (received) => {
    trailers = received;
  });
  sent.on("response", (head, flags) => {
    if (call.closed) return;
    const endStream = (flags & constants.NGHTTP2_FLAG_END_STREAM) !== 0;
    call
      .on("wantTrailers", () => call.sendTrailers(trailers))
      .respond(head, { endStream, waitForTrailers: !endStream });
    if (!endStream) sent.pipe(call);
  });
  call.pipe(sent);
}

/** Each call gets a connection of its own from `dial`. */
export async function startGrpcRelay(url: URL, dial: () => Promise<Socket>): Promise<{ url: string; close(): void }> {
  const server = createServer().on("stream", (call, headers) => {
    call.on("error", () => {});
    dial()
      .then((socket) => (call.closed ? socket.destroy() : forward(call, headers, url, socket)))
      .catch(() => call.close(constants.NGHTTP2_REFUSED_STREAM));
  });
  server.on("connection", (socket: Socket) => socket.unref());
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, close: () => server.close() };
}

/**
 * As it opens a channel, the client would follow `https_proxy`, even to the relay, and the exporter has no way to give it
 * `grpc.enable_http_proxy`. A command under `run` must not inherit this.
 */
export function withoutGrpcProxy(collector: URL, call: () => void): void {
  const { no_grpc_proxy: before } = process.env;
  process.env.no_grpc_proxy = `127.0.0.1,${collector.hostname}`;
  try {
    call();
  } finally {
    if (before === undefined) delete process.env.no_grpc_proxy;
    else process.env.no_grpc_proxy = before;
  }
}
