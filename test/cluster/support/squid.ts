// The company's proxy. It alone resolves the vendors' names, which lead to the tests' origin.
import { execFileSync } from "node:child_process";
import { chmodSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Part } from "../../support/rig/part.ts";
import { ADDRESS, NODE, PARENT_LOGIN, PARENT_PORT, VENDOR_HOSTS } from "./chart.ts";

export async function startSquid() {
  const folder = mkdtempSync(join(tmpdir(), "tidegate-squid-"));
  const hash = execFileSync("openssl", ["passwd", "-apr1", "-stdin"], { input: PARENT_LOGIN.password });
  const files = {
    hosts: `${ADDRESS} ${VENDOR_HOSTS.join(" ")}\n`,
    passwords: `${PARENT_LOGIN.username}:${hash}`,
    "squid.conf": `
http_port ${NODE}:${PARENT_PORT}
auth_param basic program /usr/lib/squid/basic_ncsa_auth ${folder}/passwords
auth_param basic children 1
acl people proxy_auth REQUIRED
http_access allow people
http_access deny all
hosts_file ${folder}/hosts
dns_nameservers ${NODE}
cache deny all
logformat brief %un %rm %ru
access_log stdio:${folder}/access.log brief
cache_log /dev/null
netdb_filename none
pid_filename none
pinger_enable off
max_filedescriptors 1024
shutdown_lifetime 0 seconds
visible_hostname localhost
`,
  };
  for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content, { mode: 0o644 });
  // Started as root, it becomes the user proxy.
  chmodSync(folder, 0o777);
  const part = new Part({
    id: "squid",
    command: ["/usr/sbin/squid", "-N", "-d1", "-n", "testbed", "-f", join(folder, "squid.conf")],
    log: join(folder, "squid.log"),
    ready: (output) => output().includes("Accepting HTTP"),
  });
  await part.start();
  return { log: join(folder, "access.log"), stop: () => part.stop().then(() => rmSync(folder, { recursive: true })) };
}
