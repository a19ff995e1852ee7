// nginx as every origin, and the certificates that it and the peers use.
import { execFileSync } from "node:child_process";
import { lookup } from "node:dns/promises";
import { readFileSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { scratch, startServer, writeScratch } from "./processes.ts";
import { type Call, HOSTS, TOKEN } from "./works.ts";

export interface KeyPair {
  cert: string;
  key: string;
}

export interface Origin {
  /** The file that a proxy needs to verify the origin. */
  ca: string;
  /** What it has accepted so far, apart from these questions. */
  counts(): Promise<{ connections: number; requests: number }>;
}

/** A P-256 CA, or with an issuer a P-256 leaf for every host. Both are what Tidegate makes by default. */
export function certificate(name: string, issuer?: KeyPair): KeyPair {
  const pair = { cert: scratch(`${name}.crt`), key: scratch(`${name}.key`) };
  const names = `subjectAltName=${HOSTS.map((host) => `DNS:${host}`).join()}`;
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

/** The catalog needs GitHub's real name. It is looked up only where no packet can leave and the hosts file has it. */
async function checkIsolation(): Promise<void> {
  const listed = readFileSync("/etc/hosts", "utf8").split(/\s+/);
  if (Object.keys(networkInterfaces()).join() !== "lo" || !HOSTS.every((host) => listed.includes(host)))
    throw new Error("This is not the benchmark's own network namespace. Start it with `npm run bench`.");
  for (const host of HOSTS) {
    const addresses = (await lookup(host, { all: true })).map(({ address }) => address).join();
    if (addresses !== "127.0.0.1") throw new Error(`${host} resolves to ${addresses}, not to the local origin.`);
  }
}

function location({ path, method, answer, answerType }: Call, index: number): string {
  // nginx would refuse a POST to a file, and before it has read the body. A mirror makes it read the body first.
  const post = method === "POST" ? "mirror /nowhere; error_page 405 =200 $uri;" : "";
  return `location = ${path} { default_type ${answerType}; alias ${writeScratch(`answer-${index}`, answer)}; ${post} }`;
}

/** `arrivals` names a file in which nginx notes the time of each POST. */
export async function startOrigin(calls: Call[], arrivals?: string): Promise<Origin> {
  await checkIsolation();
  const ca = certificate("origin-ca");
  const leaf = certificate("origin", ca);
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
  const configuration = `
    daemon off; pid ${scratch("nginx.pid")}; error_log stderr; worker_processes 1;
    events { worker_connections 16000; }
    http {
      ${temporary.map((kind) => `${kind}_temp_path ${scratch(`nginx-${kind}`)};`).join(" ")}
      access_log off; open_file_cache max=16;
      keepalive_requests 100000000; keepalive_timeout 1h; client_header_timeout 1h;
      log_format arrival $msec; map $request $posted { ~^POST 1; }
      server {
        listen 127.0.0.1:443 ssl backlog=4096; ssl_protocols TLSv1.3;
        ssl_certificate ${leaf.cert}; ssl_certificate_key ${leaf.key};
        ${arrivals ? `access_log ${arrivals} arrival if=$posted;` : ""}
        if ($http_authorization != "Bearer ${TOKEN}") { return 401; }
        location = /nowhere { internal; return 204; }
        ${[...new Map(calls.map((call) => [call.path, call])).values()].map(location).join("\n")}
      }
      server { listen 127.0.0.1:81; stub_status; }
    }`;
  await startServer(81, ["nginx", "-e", "stderr", "-c", writeScratch("nginx.conf", configuration)]);

  let asked = 0;
  return {
    ca: ca.cert,
    async counts() {
      const status = await (await fetch("http://127.0.0.1:81/", { headers: { connection: "close" } })).text();
      const [, connections, requests] = /(\d+) \d+ (\d+)/.exec(status) ?? [];
      asked++;
      return { connections: Number(connections) - asked, requests: Number(requests) - asked };
    },
  };
}
