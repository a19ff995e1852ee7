// A small parent proxy in the test's process. It knows only the origins that it is given, and dials only loopback.
import { createServer, request } from "node:http";
import { createServer as createHttpsServer } from "node:https";
import { connect } from "node:net";
import { createDialer } from "../../dataplane/relay/dial.ts";
import { createParent, parseDirect, parseProxyUrl } from "../../lib/destination/parent.ts";
import { folderWith } from "./cli.ts";
import { basic } from "./client.ts";
import { startGate } from "./gate.ts";
import { originAuthority, originLeaf, serve } from "./origin.ts";

export const PARENT_PASSWORD = "c0rp:p@ss/w0rd-7f3a";
export const PARENT_LOGIN = `egress:${encodeURIComponent(PARENT_PASSWORD)}`;
export const PARENT_AUTHORIZATION = basic("egress", PARENT_PASSWORD);

const NO_DNS = `
  const dns = require("node:dns/promises");
  const fail = async () => Promise.reject(Object.assign(new Error("no DNS"), { code: "ENOTFOUND" }));
  Object.assign(dns.Resolver.prototype, { resolve4: fail, resolve6: fail });
  dns.lookup = fail;
  require("node:module").syncBuiltinESMExports();`;

/** The variables for a `tidegate` process that resolves no name, so that it asks no name server of this machine. */
export const withoutDns = () => ({ NODE_OPTIONS: `--require ${folderWith({ "no-dns.cjs": NO_DNS })}/no-dns.cjs` });

/** `origins` maps HOST:PORT to a stand-in, or to the status to answer with. Its error pages quote the request. */
export async function startParent(origins, { tls = false } = {}) {
  const parent = await serve(tls ? createHttpsServer(originLeaf) : createServer());
  const asked = [];
  function find({ method, url, headers }, authority) {
    asked.push(`${method} ${url}`);
    return headers["proxy-authorization"] === PARENT_AUTHORIZATION ? (origins[authority] ?? 503) : 407;
  }
  parent.server.on("connect", (sent, socket) => {
    const origin = find(sent, sent.url);
    if (!origin.port) return void socket.end(`HTTP/1.1 ${origin} No\r\n\r\n${JSON.stringify(sent.headers)}`);
    const onward = connect({ host: "127.0.0.1", port: origin.port, allowHalfOpen: true }, () => {
      socket.allowHalfOpen = true;
      socket.write("HTTP/1.1 200 Connection established\r\n\r\n");
      socket.pipe(onward).pipe(socket);
    });
    onward.on("error", () => socket.destroy());
    socket.on("error", () => {}).once("close", () => onward.destroy());
  });
  parent.server.on("request", (sent, response) => {
    const { hostname, port, pathname, search } = new URL(sent.url);
    const origin = find(sent, `${hostname}:${port || 80}`);
    if (!origin.port) return void response.writeHead(origin).end(JSON.stringify(sent.headers));
    const { "proxy-authorization": _login, ...headers } = sent.headers;
    const to = { host: "127.0.0.1", port: origin.port, path: pathname + search, agent: false };
    const onward = request({ ...to, method: sent.method, headers }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
    );
    sent.pipe(onward.on("error", () => response.destroy()));
  });
  return Object.assign(parent, { asked, url: `http${tls ? "s" : ""}://${PARENT_LOGIN}@127.0.0.1:${parent.port}` });
}

export function parentAt(url, { direct = [], ...options } = {}) {
  const proxy = parseProxyUrl(url);
  return createParent({ http: proxy, https: proxy, direct: direct.map(parseDirect), ...options });
}

/** A gate behind the parent at `url`. What it would dial without the parent is recorded, and made only on loopback. */
export async function startGateBehind(url, resources, { parent: settings, roots, ...options } = {}) {
  const parent = parentAt(url, settings);
  const real = createDialer(roots ?? [originAuthority.certificate], parent);
  const direct = [];
  const guarded =
    (dial) =>
    async (route, ...rest) => {
      if (!route.via) direct.push(`${route.addresses}`);
      if (route.via || route.addresses.every((address) => address.startsWith("127."))) return dial(route, ...rest);
      throw Object.assign(new Error("not loopback"), { code: "ENETUNREACH" });
    };
  const dialer = { tcp: guarded(real.tcp), tls: guarded(real.tls) };
  return Object.assign(await startGate(resources, { parent, dialer, ...options }), { direct });
}
