// Squid for one test. It serves only `names`, which all lead to loopback.
import { readFileSync } from "node:fs";
import { onTestFinished } from "vitest";
import { originAuthority, originLeaf } from "./origin.ts";
import { PARENT_PASSWORD } from "./parent.ts";
import { freePort } from "./rig/part.ts";
import { runSquid } from "./rig/squid.ts";

/** It has three ports: `http`, `https`, and `bump`, which intercepts TLS under `ca`. `tunnels` are the ports for CONNECT. */
export async function startSquid({ names, tunnels, ca }) {
  const files = {
    "leaf.pem": `${originLeaf.cert}\n${originLeaf.key}`,
    "ca.pem": `${ca.cert}\n${ca.key}`,
    "origins.pem": originAuthority.certificate,
  };
  const ports = {};
  for (const name of ["http", "https", "bump"]) ports[name] = await freePort("127.0.0.1");
  const settings = (folder) => `
http_port 127.0.0.1:${ports.http}
https_port 127.0.0.1:${ports.https} tls-cert=${folder}/leaf.pem
http_port 127.0.0.1:${ports.bump} ssl-bump tls-cert=${folder}/ca.pem generate-host-certificates=on
sslcrtd_program /usr/lib/squid/security_file_certgen
sslcrtd_children 1
ssl_bump bump all
tls_outgoing_options cafile=${folder}/origins.pem default-ca=off
acl known dstdomain -n ${names.join(" ")}
acl tunnels port ${tunnels.join(" ")}
http_access deny !known
http_access deny CONNECT !tunnels`;
  const login = { username: "egress", password: PARENT_PASSWORD };
  const { log, stop } = await runSquid({
    names,
    address: "127.0.0.1",
    nameserver: "127.0.0.1",
    login,
    files,
    settings,
  });
  onTestFinished(stop);
  return { ports, served: () => readFileSync(log, "utf8") };
}
