// The other proxies. Each intercepts with a P-256 leaf, verifies the origin and adds one header.
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync } from "node:fs";
import { createSecureContext } from "node:tls";
import { SPLICED, TOKEN } from "./calls.ts";
import type { Engine } from "./measure.ts";
import { certificate, type KeyPair, type Origin } from "./origin.ts";
import { nextPort, ON_PROXY_CORE, scratch, startServer, writeScratch } from "./processes.ts";

export interface Runtime {
  path: string;
  version: string;
  major: number;
}

const output = (program: string, ...args: string[]): string => execFileSync(program, args, { encoding: "utf8" });
const versionOf = (program: string): string => /\d+(\.\d+)+/.exec(output(program, "--version"))?.[0] ?? "";

export function runtimeAt(path: string): Runtime {
  const version = versionOf(path);
  return { path, version, major: Number.parseInt(version, 10) };
}

type Started = Pick<Engine, "pid" | "host" | "port" | "trust">;

async function start(port: number, ca: KeyPair, command: string[]): Promise<Started> {
  const pid = await startServer(port, [...ON_PROXY_CORE, ...command]);
  return { pid, host: "127.0.0.1", port, trust: createSecureContext({ ca: readFileSync(ca.cert) }) };
}

export async function startSquid(origin: Origin): Promise<Engine> {
  const port = nextPort();
  const ca = certificate("squid-ca");
  const folder = scratch("squid");
  output("install", "-d", "-o", "proxy", folder);
  output("chown", "proxy", ca.key);
  // Bumping at the first step is Squid's cheapest way: it needs no look at the origin's certificate.
  const configuration = `
http_port 127.0.0.1:${port} ssl-bump tls-cert=${ca.cert} tls-key=${ca.key} generate-host-certificates=on
sslcrtd_program /usr/lib/squid/security_file_certgen
sslcrtd_children 1
acl spliced dstdomain -n ${SPLICED}
ssl_bump splice spliced
ssl_bump bump all
tls_outgoing_options cafile=${origin.ca} default-ca=off
request_header_add Authorization "Bearer ${TOKEN}" all
http_access allow all
server_pconn_for_nonretriable allow all
# Squid 5 drops an upload when this buffer is full.
client_request_buffer_max_size 128 MB
cache deny all
cache_mem 0
access_log daemon:${folder}/access.log
cache_log ${folder}/cache.log
pid_filename none
pinger_enable off
dns_nameservers 127.0.0.1
visible_hostname localhost
`;
  const command = ["squid", "-N", "-d1", "-n", `bench${port}`, "-f", writeScratch("squid.conf", configuration)];
  return { name: "Squid", version: versionOf("squid"), ...(await start(port, ca, command)) };
}

export async function startMitmproxy(origin: Origin): Promise<Engine> {
  const port = nextPort();
  const ca = certificate("mitmproxy-ca");
  mkdirSync(scratch("mitmproxy"));
  writeScratch("mitmproxy/mitmproxy-ca.pem", `${readFileSync(ca.key)}${readFileSync(ca.cert)}`);
  const addon = `def requestheaders(flow):\n    flow.request.headers["Authorization"] = "Bearer ${TOKEN}"\n`;
  const settings = {
    confdir: scratch("mitmproxy"),
    ssl_verify_upstream_trusted_ca: origin.ca,
    stream_large_bodies: "1m",
    connection_strategy: "lazy",
  };
  const program = `${process.env.TESTBED_DIR}/mitmproxy/bin/mitmdump`;
  const command = [
    ...[program, "-q", "--listen-host", "127.0.0.1", "-p", String(port), "-s", writeScratch("addon.py", addon)],
    ...Object.entries(settings).flatMap(([name, value]) => ["--set", `${name}=${value}`]),
  ];
  return { name: "mitmproxy", version: versionOf(program), ...(await start(port, ca, command)) };
}

async function startScript(script: string, origin: Origin, node: Runtime): Promise<Started & { node: number }> {
  const port = nextPort();
  const ca = certificate(`ca-${port}`);
  const settings = {
    port,
    ...certificate(`leaf-${port}`, ca),
    originCa: origin.ca,
    authorization: `Bearer ${TOKEN}`,
    spliced: SPLICED,
  };
  const command = [node.path, `bench/peers/${script}.js`, JSON.stringify(settings)];
  return { node: node.major, ...(await start(port, ca, command)) };
}

const installed = (folder: string): string => JSON.parse(readFileSync(`${folder}/package.json`, "utf8")).version;

export async function startHttpMitmProxy(origin: Origin, node: Runtime): Promise<Engine> {
  const version = installed("bench/node_modules/http-mitm-proxy");
  return { name: "http-mitm-proxy", version, ...(await startScript("http-mitm-proxy", origin, node)) };
}

export async function startFloor(origin: Origin, node: Runtime): Promise<Engine> {
  return { name: "Floor", version: "", ...(await startScript("floor", origin, node)) };
}
