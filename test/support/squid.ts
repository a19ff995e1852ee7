// Debian's Squid as a parent proxy. It serves only the names in its own hosts file, which all lead to loopback.
import { execFileSync } from "node:child_process";
import { chmodSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { folderWith } from "./cli.ts";
import { originAuthority, originLeaf } from "./origin.ts";
import { PARENT_PASSWORD } from "./parent.ts";
import { freePort, Part } from "./rig/part.ts";

/** It has three ports: `http`, `https`, and `bump`, which intercepts TLS under `ca`. `tunnels` are the ports for CONNECT. */
export async function startSquid({ names, tunnels, ca }) {
  const hash = execFileSync("openssl", ["passwd", "-apr1", "-stdin"], { input: PARENT_PASSWORD, encoding: "utf8" });
  const folder = folderWith({
    hosts: `127.0.0.1 ${names.join(" ")}\n`,
    passwords: `egress:${hash}`,
    "leaf.pem": `${originLeaf.cert}\n${originLeaf.key}`,
    "ca.pem": `${ca.cert}\n${ca.key}`,
    "origins.pem": originAuthority.certificate,
  });
  // Started as root, it becomes the user proxy.
  chmodSync(folder, 0o777);
  const ports = {};
  for (const name of ["http", "https", "bump"]) ports[name] = await freePort("127.0.0.1");
  const configuration = `
http_port 127.0.0.1:${ports.http}
https_port 127.0.0.1:${ports.https} tls-cert=${folder}/leaf.pem
http_port 127.0.0.1:${ports.bump} ssl-bump tls-cert=${folder}/ca.pem generate-host-certificates=on
sslcrtd_program /usr/lib/squid/security_file_certgen
sslcrtd_children 1
ssl_bump bump all
tls_outgoing_options cafile=${folder}/origins.pem default-ca=off
auth_param basic program /usr/lib/squid/basic_ncsa_auth ${folder}/passwords
auth_param basic children 1
acl known dstdomain -n ${names.join(" ")}
acl tunnels port ${tunnels.join(" ")}
acl people proxy_auth REQUIRED
http_access deny !known
http_access deny CONNECT !tunnels
http_access allow people
http_access deny all
hosts_file ${folder}/hosts
dns_nameservers 127.0.0.1
cache deny all
cache_mem 0
logformat brief %un %rm %ru
access_log stdio:${folder}/access.log brief
cache_log /dev/null
netdb_filename none
pid_filename none
pinger_enable off
max_filedescriptors 1024
shutdown_lifetime 0 seconds
visible_hostname localhost
`;
  writeFileSync(join(folder, "squid.conf"), configuration);
  const part = new Part({
    id: "squid",
    command: ["/usr/sbin/squid", "-N", "-d1", "-n", `test${ports.http}`, "-f", join(folder, "squid.conf")],
    log: join(folder, "squid.log"),
    ready: (output) => output().match(/Accepting .*connections/g)?.length === 3,
  });
  onTestFinished(() => part.stop());
  await part.start().catch((cause) => {
    throw cause.code === "ENOENT" ? new Error("Squid is not installed; run hack/install-system-packages.") : cause;
  });
  return { ports, served: () => readFileSync(join(folder, "access.log"), "utf8") };
}
