// Debian's Squid as a parent proxy that wants a login. It alone resolves `names`, which all lead to `address`.
import { execFileSync } from "node:child_process";
import { chmodSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { Part } from "./part.ts";

/** `settings` gives its ports and further rules, and may name the `files` in its folder. */
export async function runSquid({ names, address, nameserver, login, files = {}, settings }) {
  const folder = mkdtempSync(join(tmpdir(), "tidegate-squid-"));
  const hash = execFileSync("openssl", ["passwd", "-apr1", "-stdin"], { input: login.password });
  const configuration = `${settings(folder)}
auth_param basic program /usr/lib/squid/basic_ncsa_auth ${folder}/passwords
auth_param basic children 1
acl people proxy_auth REQUIRED
http_access allow people
http_access deny all
hosts_file ${folder}/hosts
dns_nameservers ${nameserver}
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
  const own = { hosts: `${address} ${names.join(" ")}\n`, passwords: `${login.username}:${hash}` };
  for (const [name, content] of Object.entries({ ...files, ...own, "squid.conf": configuration }))
    writeFileSync(join(folder, name), content, { mode: 0o644 });
  // Started as root, it becomes the user proxy.
  chmodSync(folder, 0o777);
  const ports = configuration.match(/^https?_port /gm).length;
  const part = new Part({
    id: "squid",
    command: ["/usr/sbin/squid", "-N", "-d1", "-n", basename(folder).slice(-6), "-f", join(folder, "squid.conf")],
    log: join(folder, "squid.log"),
    ready: (output) => output().match(/Accepting .*connections/g)?.length === ports,
  });
  const stop = () => part.stop().then(() => rmSync(folder, { recursive: true }));
  await part.start().catch(async (cause) => {
    await stop();
    throw cause.code === "ENOENT" ? new Error("Squid is not installed; run hack/install-system-packages.") : cause;
  });
  return { log: join(folder, "access.log"), stop };
}
