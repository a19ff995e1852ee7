// http-mitm-proxy at its best: connections kept alive, and a ready P-256 leaf instead of an RSA one of its own.
import { readFileSync } from "node:fs";
import { Agent } from "node:https";
import { createSecureContext } from "node:tls";
import mitm from "http-mitm-proxy";

const { port, cert, key, originCa, authorization } = JSON.parse(process.argv[2]);
const proxy = new mitm.Proxy();
proxy.onCertificateRequired = (host, done) => done(null, { keyFile: key, certFile: cert, hosts: [host] });
proxy.onRequest(({ proxyToServerRequestOptions: { headers } }, done) => {
  headers.authorization = authorization;
  // It would pass a client's "close" on, and pay for a new connection to the origin.
  delete headers.connection;
  done();
});
const httpsAgent = new Agent({ keepAlive: true, secureContext: createSecureContext({ ca: readFileSync(originCa) }) });
proxy.listen({ host: "127.0.0.1", port, keepAlive: true, httpsAgent, sslCaDir: `${cert}.d` });
