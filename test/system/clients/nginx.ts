// A real nginx on loopback.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { folderWith } from "../../support/cli.ts";
import { originLeaf } from "../../support/origin.ts";
import { freePort, Part } from "../../support/rig/part.ts";

/** It passes every request on to `backend`, and says GOAWAY at each 100th of a connection. */
export async function startNginx(backend) {
  const port = await freePort("127.0.0.1");
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${kind};`);
  const folder = folderWith({
    "leaf.pem": `${originLeaf.key}\n${originLeaf.cert}`,
    "nginx.conf": `daemon off; master_process off; pid nginx.pid; events {}
      http {
        ${temporary.join(" ")}
        log_format brief "$connection $server_protocol";
        access_log access.log brief;
        upstream backend { server 127.0.0.1:${backend.port}; keepalive 64; }
        server {
          listen 127.0.0.1:${port} ssl http2;
          ssl_certificate leaf.pem;
          ssl_certificate_key leaf.pem;
          keepalive_requests 100;
          client_max_body_size 0;
          location / { proxy_pass http://backend; proxy_http_version 1.1; proxy_set_header Connection ""; }
        }
      }`,
  });
  const part = new Part({
    id: "nginx",
    command: ["nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"],
    log: join(folder, "output.log"),
    // It writes this file once it listens.
    ready: () => existsSync(join(folder, "nginx.pid")),
    spawn: { env: { PATH: `${process.env.PATH}:/usr/sbin` } },
  });
  onTestFinished(() => part.kill());
  await part.start().catch((cause) => {
    if (cause.code !== "ENOENT") throw cause;
    throw new Error("nginx is not installed; run hack/install-system-packages.", { cause });
  });
  return { port, log: () => readFileSync(join(folder, "access.log"), "utf8").trim().split("\n") };
}
