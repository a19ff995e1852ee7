// A sandbox's side of the proxy, with as little between the test and the socket as Node allows.
import { once } from "node:events";
import { Agent, request as httpRequest } from "node:http";
import { connect as connectHttp2 } from "node:http2";
import { connect, isIP } from "node:net";
import { buffer } from "node:stream/consumers";
import { connect as connectTls } from "node:tls";
import { onTestFinished } from "vitest";
import { pairs } from "../../lib/http/headers.ts";
import { gateAuthority } from "./gate.ts";
import { originAuthority } from "./origin.ts";

export const closed = (socket) =>
  socket.closed ? Promise.resolve() : new Promise((done) => socket.once("close", done));

export async function dial(port, { from = "127.0.0.1", ...options } = {}) {
  const socket = connect({ port, host: "127.0.0.1", localAddress: from, noDelay: true, ...options });
  onTestFinished(() => void socket.destroy());
  await once(socket, "connect");
  return socket.on("error", () => {});
}

/** Reads until the text so far matches, or the connection closes. */
export function readUntil(socket, pattern = /$^/) {
  return new Promise((resolve) => {
    let text = "";
    const finish = () => {
      socket.off("data", onData).off("close", finish).off("end", finish).pause();
      resolve(text);
    };
    const onData = (chunk) => {
      text += chunk.toString("latin1");
      if (pattern.test(text)) finish();
    };
    socket.on("data", onData).once("close", finish).once("end", finish).resume();
  });
}

/** Sends CONNECT. A refusal has its code in `error`. */
export async function tunnel(gate, authority, { proxyHeaders = {}, from, allowHalfOpen } = {}) {
  const socket = await dial(gate.port, { from, allowHalfOpen });
  const lines = Object.entries({ Host: authority, ...proxyHeaders }).map(([name, value]) => `${name}: ${value}\r\n`);
  socket.write(`CONNECT ${authority} HTTP/1.1\r\n${lines.join("")}\r\n`);
  const text = await readUntil(socket, /^HTTP\/1.1 200 .*\r\n\r\n/);
  const status = Number(text.slice(9, 12));
  if (status === 200) socket.unshift(Buffer.from(text.slice(text.indexOf("\r\n\r\n") + 4), "latin1"));
  return { socket, status, text, error: /x-tidegate-error: (\w+)/i.exec(text)?.[1] };
}

/** TLS over a tunnel. `signer` says whose certificate the client saw. */
export async function secure(socket, host, options = {}) {
  const ca = [gateAuthority.certificate, originAuthority.certificate];
  const secured = connectTls({ socket, host, servername: isIP(host) ? undefined : host, ca, ...options });
  await once(secured, "secureConnect");
  const issuer = secured.getPeerCertificate(true).issuerCertificate.raw.toString("base64");
  const signer = gateAuthority.certificate.replaceAll("\n", "").includes(issuer) ? "gate" : "origin";
  return Object.assign(
    secured.on("error", () => {}),
    { signer },
  );
}

export async function openTls(gate, host, { port = 443, alpn = ["http/1.1"], ...options } = {}) {
  const { socket, status, text } = await tunnel(gate, `${host.includes(":") ? `[${host}]` : host}:${port}`, options);
  if (status !== 200) throw new Error(`CONNECT was refused: ${text}`);
  return secure(socket, host, { ALPNProtocols: alpn });
}

export async function openHttp2(gate, host, options) {
  const socket = await openTls(gate, host, { ...options, alpn: ["h2"] });
  return connectHttp2(`https://${host}`, { createConnection: () => socket, maxHeaderListPairs: 2000 }).on(
    "error",
    () => {},
  );
}

const asPairs = (headers) => (Array.isArray(headers) ? headers : Object.entries(headers));

function reply(status, headers, raw, body, trailers) {
  const text = body.toString();
  return {
    status,
    headers,
    raw,
    body,
    trailers,
    text,
    error: headers["x-tidegate-error"],
    json: () => JSON.parse(text),
  };
}

/** Starts an HTTP/1.1 request on a socket, and leaves its body to the caller. */
export function start(socket, { method = "GET", path, host, headers = {} }) {
  const all = [["Host", host], ["Connection", "keep-alive"], ...asPairs(headers)];
  socket.agent ??= Object.assign(new Agent({ keepAlive: true, maxSockets: 1 }), { createConnection: () => socket });
  const request = httpRequest({ agent: socket.agent, method, path, headers: all.flat(), setHost: false });
  socket.resume();
  const response = new Promise((resolve, reject) => request.once("response", resolve).on("error", reject));
  const whole = async () => {
    const message = await response;
    const body = await buffer(message);
    const { statusCode, headers: fields, rawHeaders, rawTrailers, statusMessage } = message;
    return { ...reply(statusCode, fields, pairs(rawHeaders), body, pairs(rawTrailers)), reason: statusMessage };
  };
  response.catch(() => {});
  return { request, response, whole };
}

export async function overHttp2(session, { method = "GET", path, host, headers = {}, body, trailers }) {
  const fields = { ":method": method, ":path": path, ...(host && { ":authority": host }) };
  for (const [name, value] of asPairs(headers)) fields[name] = name in fields ? [fields[name], value].flat() : value;
  const stream = session.request(fields, { endStream: body === undefined, waitForTrailers: Boolean(trailers) });
  stream.once("wantTrailers", () => stream.sendTrailers(Object.fromEntries(trailers)));
  if (body !== undefined) stream.end(body);
  let received = [];
  stream.once("trailers", (_fields, _flags, raw) => {
    received = pairs(raw);
  });
  const [head, flags, raw] = await once(stream, "response");
  const content = await buffer(stream);
  return { ...reply(head[":status"], head, pairs(raw).slice(1), content, received), flags };
}

/** One whole request through the proxy, with the URL's path sent as written. A refused CONNECT is a reply too. */
export async function send(gate, url, { method = "GET", headers = {}, body, json, h2 = false, ...options } = {}) {
  const [, scheme, host, path] = /^(https?):\/\/([^/]+)(.*)$/s.exec(url);
  const content = json === undefined ? body : JSON.stringify(json);
  const sized = !asPairs(headers).some(([name]) => /^(transfer-encoding|content-length)$/i.test(name));
  const all = [
    ...asPairs(headers),
    ...(json === undefined ? [] : [["Content-Type", "application/json"]]),
    ...(sized && (content !== undefined || /^P/.test(method))
      ? [["Content-Length", `${Buffer.byteLength(content ?? "")}`]]
      : []),
  ];
  let socket: Awaited<ReturnType<typeof dial>>;
  if (scheme === "https") {
    const opened = await tunnel(gate, /:\d+$/.test(host) ? host : `${host}:443`, options);
    if (opened.status !== 200) {
      const text = opened.text.slice(opened.text.indexOf("\r\n\r\n") + 4);
      return {
        ...reply(opened.status, { "x-tidegate-error": opened.error }, [], Buffer.from(text), []),
        connect: true,
      };
    }
    socket = await secure(opened.socket, new URL(url).hostname.replace(/[[\]]/g, ""), {
      ALPNProtocols: [h2 ? "h2" : "http/1.1"],
    });
  } else {
    socket = await dial(gate.port, options.from ? { from: options.from } : {});
    all.push(...asPairs(options.proxyHeaders ?? {}));
  }
  try {
    if (h2) {
      const session = connectHttp2(`https://${host}`, { createConnection: () => socket, maxSessionMemory: 100 }).on(
        "error",
        () => {},
      );
      return {
        ...(await overHttp2(session, { method, path, host, headers: all, body: content })),
        signer: socket.signer,
      };
    }
    const { request, whole } = start(socket, { method, path: scheme === "http" ? url : path, host, headers: all });
    request.end(content === undefined ? undefined : Buffer.from(content));
    return { ...(await whole()), signer: socket.signer };
  } finally {
    socket.destroy();
  }
}

export const basic = (user, password = "") => `Basic ${Buffer.from(`${user}:${password}`).toString("base64")}`;
