// The origins, of which most are nginx, and the certificates that they and the peers use.
import { execFileSync } from "node:child_process";
import { lookup } from "node:dns/promises";
import { appendFileSync, readFileSync, statSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { createSecureContext, type SecureContext } from "node:tls";
import { type Call, FRESH, HOSTS, ORIGINS, TOKEN, times } from "./calls.ts";
import { scratch, startServer, writeScratch } from "./processes.ts";
import { startReader } from "./reader.ts";

export interface KeyPair {
  cert: string;
  key: string;
}

export type Counts = Record<"connections" | "requests", number>;

export interface Origin {
  /** The file that a proxy needs to verify the origin. */
  ca: string;
  trust: SecureContext;
  /** Gives nginx more names. */
  addHosts(count: number): string[];
  /** What it has accepted so far, apart from these questions. */
  counts(): Promise<Counts>;
}

/** A P-256 CA, or with an issuer a P-256 leaf for every host. Both are what Tidegate makes by default. */
export function certificate(name: string, issuer?: KeyPair): KeyPair {
  const pair = { cert: scratch(`${name}.crt`), key: scratch(`${name}.key`) };
  const names = `subjectAltName=${[...HOSTS, `*.${FRESH}`].map((host) => `DNS:${host}`).join()}`;
  const extensions = issuer ? ["basicConstraints=CA:FALSE", names] : ["keyUsage=critical,keyCertSign"];
  const args = [
    ..."req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2".split(" "),
    ...["-subj", `/CN=${name}`, "-out", pair.cert, "-keyout", pair.key],
    ...(issuer ? ["-CA", issuer.cert, "-CAkey", issuer.key] : []),
    ...extensions.flatMap((extension) => ["-addext", extension]),
  ];
  execFileSync("openssl", args, { stdio: "pipe" });
  return pair;
}

const listHosts = (address: string, hosts: string[]): void =>
  appendFileSync(scratch("hosts"), hosts.map((host) => `${address} ${host}\n`).join(""));

/** The catalogs need real names. They are looked up only where no packet can leave and the hosts file is our own. */
async function nameOrigins(): Promise<void> {
  const isOurs = statSync("/etc/hosts").ino === statSync(scratch("hosts"), { throwIfNoEntry: false })?.ino;
  if (Object.keys(networkInterfaces()).join() !== "lo" || !isOurs)
    throw new Error("This is not the benchmark's own network namespace. Start it with `npm run bench`.");
  for (const { address, hosts } of Object.values(ORIGINS)) {
    listHosts(address, hosts);
    for (const host of hosts) {
      const found = (await lookup(host, { all: true })).map((one) => one.address).join();
      if (found !== address) throw new Error(`${host} resolves to ${found}, not to the local origin.`);
    }
  }
}

function location({ path, method, answer, answerType, answerCoding }: Call, index: number): string {
  // nginx would refuse a POST to a file, and before it has read the body. A mirror makes it read the body first.
  const post = method === "POST" ? "mirror /nowhere; error_page 405 =200 $uri;" : "";
  const coding = answerCoding ? `add_header Content-Encoding ${answerCoding};` : "";
  const file = writeScratch(`answer-${index}`, answer);
  return `location = ${path} { default_type ${answerType}; alias ${file}; ${coding} ${post} }`;
}

/** `arrivals` names a file in which nginx notes the time of each POST. */
export async function startOrigin(calls: Call[], arrivals?: string): Promise<Origin> {
  await nameOrigins();
  const ca = certificate("origin-ca");
  const leaf = certificate("origin", ca);
  const read = await startReader(calls, leaf);
  const served = calls.filter(({ host }) => !ORIGINS.reader.hosts.includes(host));
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
  const configuration = `
    daemon off; pid ${scratch("nginx.pid")}; error_log stderr; worker_processes 1;
    events { worker_connections 16000; }
    http {
      ${temporary.map((kind) => `${kind}_temp_path ${scratch(`nginx-${kind}`)};`).join(" ")}
      access_log off; open_file_cache max=64;
      keepalive_requests 100000000; keepalive_timeout 1h; client_header_timeout 1h;
      log_format arrival $msec; map $request $posted { ~^POST 1; }
      server {
        listen ${ORIGINS.nginx.address}:443 ssl backlog=4096; listen ${ORIGINS.http2.address}:443 ssl http2;
        ssl_protocols TLSv1.3; client_body_buffer_size 64k;
        set $spoken $server_addr$server_protocol;
        if ($spoken = ${ORIGINS.http2.address}HTTP/1.1) { return 505; }
        ssl_certificate ${leaf.cert}; ssl_certificate_key ${leaf.key};
        ${arrivals ? `access_log ${arrivals} arrival if=$posted;` : ""}
        if ($http_authorization != "Bearer ${TOKEN}") { return 401; }
        location = /nowhere { internal; return 204; }
        ${[...new Map(served.map((call) => [call.path, call])).values()].map(location).join("\n")}
      }
      server { listen 127.0.0.1:81; stub_status; }
    }`;
  await startServer(81, ["nginx", "-e", "stderr", "-c", writeScratch("nginx.conf", configuration)]);

  let [asked, added] = [0, 0];
  return {
    ca: ca.cert,
    trust: createSecureContext({ ca: readFileSync(ca.cert) }),
    addHosts(count) {
      const hosts = times(count, () => `host-${added++}.${FRESH}`);
      listHosts(ORIGINS.nginx.address, hosts);
      return hosts;
    },
    async counts() {
      const status = await (await fetch("http://127.0.0.1:81/", { headers: { connection: "close" } })).text();
      const [, connections, requests] = /(\d+) \d+ (\d+)/.exec(status) ?? [];
      asked++;
      return {
        connections: Number(connections) - asked + read.connections,
        requests: Number(requests) - asked + read.requests,
      };
    },
  };
}
