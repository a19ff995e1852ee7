// A web site, a git server, an npm registry, a WebSocket echo and a gRPC service, on loopback.
import { execFileSync, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createSecureServer } from "node:http2";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { promisify } from "node:util";
import { gzipSync } from "node:zlib";
import { Metadata, Server, ServerCredentials, status } from "@grpc/grpc-js";
import { WebSocketServer } from "ws";
import { originLeaf } from "../../support/origin.ts";

const WINDOW = 16 * 1024 * 1024;

/** What an Authorization header holds, with Basic decoded. */
const loginIn = ({ authorization = "" }) =>
  authorization.replace(/^Basic (.*)/, (_, token) => `Basic ${Buffer.from(token, "base64")}`);

async function serveGit(folder, request, response) {
  const { method, url, headers } = request;
  if (!headers.authorization) return response.writeHead(401, { "www-authenticate": 'Basic realm="git"' }).end();
  const [path, query = ""] = url.split("?");
  const env = {
    ...{ PATH: process.env.PATH, GIT_PROJECT_ROOT: folder, GIT_HTTP_EXPORT_ALL: "1", REMOTE_USER: "agent" },
    ...{ REQUEST_METHOD: method, PATH_INFO: path, QUERY_STRING: query, CONTENT_TYPE: headers["content-type"] },
    ...{ HTTP_CONTENT_ENCODING: headers["content-encoding"], GIT_PROTOCOL: headers["git-protocol"] },
  };
  const backend = spawn("git", ["http-backend"], { env });
  request.pipe(backend.stdin.on("error", () => {}));
  const output = await buffer(backend.stdout);
  const split = output.indexOf("\r\n\r\n");
  const type = /^content-type: (.*)$/im.exec(output.toString("latin1", 0, split))[1];
  response.writeHead(200, { "content-type": type }).end(output.subarray(split + 4));
}

function packWidget(folder) {
  mkdirSync(join(folder, "package"));
  writeFileSync(join(folder, "package/package.json"), '{"name":"@acme/widget","version":"1.0.0"}');
  writeFileSync(join(folder, "package/index.js"), "module.exports = 42;");
  execFileSync("tar", ["czf", "widget.tgz", "package"], { cwd: folder });
  return readFileSync(join(folder, "widget.tgz"));
}

async function startGrpc(seen) {
  const [toBytes, toText] = [(text) => Buffer.from(text), String];
  const method = (name, streams) => ({
    ...{ path: `/test.Echo/${name}`, requestStream: streams, responseStream: streams },
    ...{ requestDeserialize: toText, responseSerialize: toBytes },
  });
  const trailersFor = (call) => {
    const [login] = call.metadata.get("authorization");
    seen.push({ url: call.getPath(), login });
    const trailers = new Metadata();
    trailers.set("x-echo", login);
    return trailers;
  };
  const server = new Server();
  server.addService(
    { once: method("Once", false), chat: method("Chat", true) },
    {
      once(call, done) {
        const metadata = trailersFor(call);
        if (call.request === "missing") done({ code: status.NOT_FOUND, details: "no such thing", metadata });
        else done(null, call.request.toUpperCase(), metadata);
      },
      chat: (call) => call.on("data", (text) => call.write(`${text}!`)).on("end", () => call.end(trailersFor(call))),
    },
  );
  const pair = { private_key: Buffer.from(originLeaf.key), cert_chain: Buffer.from(originLeaf.cert) };
  const port = await promisify(server.bindAsync.bind(server))("127.0.0.1:0", ServerCredentials.createSsl(null, [pair]));
  return { port, stop: () => server.forceShutdown() };
}

export async function startOrigins() {
  const folder = mkdtempSync(join(tmpdir(), "tidegate-origins-"));
  const tarball = packWidget(folder);
  const seen = [];

  async function answer(request, response) {
    const { method, url, headers, httpVersion } = request;
    seen.push({ method, url, headers, httpVersion, login: loginIn(headers) });
    if (url.includes(".git/")) return serveGit(folder, request, response);
    if (url.endsWith(".tgz")) return response.end(tarball);
    if (url === "/page") return response.writeHead(200, { "content-type": "text/html" }).end("<title>Tides</title>");
    const dist = {
      tarball: `https://${headers[":authority"] ?? headers.host}/widget.tgz`,
      integrity: `sha512-${createHash("sha512").update(tarball).digest("base64")}`,
    };
    const widget = { name: "@acme/widget", version: "1.0.0", dist };
    const body = url.startsWith("/@acme")
      ? { name: widget.name, "dist-tags": { latest: "1.0.0" }, versions: { "1.0.0": widget } }
      : { echo: headers.authorization, bytes: (await buffer(request)).length };
    const gzip = headers["accept-encoding"]?.includes("gzip");
    response.writeHead(200, { "content-type": "application/json", ...(gzip && { "content-encoding": "gzip" }) });
    response.end(gzip ? gzipSync(JSON.stringify(body)) : JSON.stringify(body));
  }

  const servers = ["127.0.0.1", "::1"].map((host) =>
    // With a window that a push cannot fill, libcurl 7.88 does not hang on the spliced host either.
    createSecureServer({ ...originLeaf, allowHTTP1: true, settings: { initialWindowSize: WINDOW } }, answer)
      .on("session", (session) => session.setLocalWindowSize(WINDOW))
      .listen(0, host),
  );
  await Promise.all(servers.map((server) => once(server, "listening")));
  new WebSocketServer({ server: servers[0] }).on("connection", (socket, { url, headers }) => {
    seen.push({ url, login: loginIn(headers) });
    socket.on("message", (data, binary) => socket.send(data, { binary })).send("hello");
  });
  const grpc = await startGrpc(seen);
  return {
    folder,
    seen,
    port: servers[0].address().port,
    ipv6Port: servers[1].address().port,
    grpcPort: grpc.port,
    stop() {
      for (const server of servers) server.close();
      grpc.stop();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
